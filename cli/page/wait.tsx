import type { Answer, Pending } from 'agentchart';
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../core/error.ts';
import { sameJson } from '../../core/json.ts';
import { type DecisionWait, takesDecision } from '../../core/outcome.ts';
import { questionOf } from '../answer.ts';
import type { Fault, WaitAction } from '../dev/protocol.ts';
import { type FormSchema, optionsOf, optionText } from '../schema-options.ts';
import { type Draft, objectFrom, valueFrom } from './form-values.ts';
import { duration, preview } from './format.ts';
import { Field } from './schema-form.tsx';

interface Props {
  pending: Pending;
  /** Why the last answer was refused. */
  refusal?: Fault;
  /** How far the conversation's clock is ahead. */
  skippedMs: number;
  act(action: WaitAction): void;
}

/** `text` is how the chat shows the answer. */
type Answerer = (answer: Answer, text: string) => void;

/** At most this many choices are buttons. */
const MAX_BUTTONS = 6;

/** The form for one wait. It stays as it is until an answer is taken, so a refused one can be put right. */
export function Wait({ pending: to, refusal, skippedMs, act }: Props): JSX.Element {
  const answer: Answerer = (answer, text) => act({ type: 'answer', to, answer, text });
  const title = questionOf(to);
  return (
    <section class="pending" aria-label={title}>
      {to.answeredBy && <p class="owner">For {to.answeredBy}. The user can go on chatting.</p>}
      <h3 dir="auto">{title}</h3>
      {'schema' in to && (
        <Question schema={to.schema} label={'question' in to ? 'Your answer' : 'Result'} answer={answer} />
      )}
      {takesDecision(to) && <Decision pending={to} answer={answer} />}
      {'events' in to && <Events types={to.events} send={(event) => act({ type: 'event', to, event })} />}
      {to.dueAt !== undefined && (
        <Countdown dueAt={to.dueAt - skippedMs} skip={(skipMs) => act({ type: 'wake', to, skipMs })} />
      )}
      {refusal && (
        <p class="refusal" role="alert">
          {refusal.message}
          {refusal.code === 'chart_changed' && ' Undo the edit, or run the turn again.'}
        </p>
      )}
    </section>
  );
}

function Countdown({ dueAt, skip }: { dueAt: number; skip(ms: number): void }): JSX.Element {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const left = (from: number): number => Math.max(0, dueAt - from);
  return (
    <p class="countdown">
      <span role="timer">Time is up in {duration(left(now))}.</span>
      <button type="button" class="link" onClick={() => skip(left(Date.now()))}>
        Skip ahead
      </button>
    </p>
  );
}

function Events({ types, send }: { types: string[]; send(event: { type: string }): void }): JSX.Element {
  const [typed, setTyped] = useState('');
  const [problem, setProblem] = useState('');
  const submit = (type: string): void => {
    try {
      const data = objectFrom(typed, "The event's data");
      setProblem('');
      send({ type, ...data });
    } catch (error) {
      setProblem(messageOf(error));
    }
  };
  return (
    <>
      <input
        class="code"
        aria-label="Data of the event"
        placeholder="Data as JSON, if it has any"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <p class="actions">
        {types.map((type) => (
          <button key={type} type="button" onClick={() => submit(type)}>
            {type}
          </button>
        ))}
      </p>
      {problem && (
        <p class="refusal" role="alert">
          {problem}
        </p>
      )}
    </>
  );
}

function Question({ schema, label, answer }: { schema: FormSchema; label: string; answer: Answerer }): JSX.Element {
  const [draft, setDraft] = useState<Draft>();
  const options = optionsOf(schema);
  if (options.length && options.length <= MAX_BUTTONS) {
    return (
      <p class="actions">
        {options.map((value) => (
          <button key={String(value)} type="button" onClick={() => answer({ value }, optionText(value))}>
            {optionText(value)}
          </button>
        ))}
      </p>
    );
  }
  const submit = (event: Event): void => {
    event.preventDefault();
    const value = valueFrom(schema, draft) ?? null;
    answer({ value }, typeof value === 'string' ? value : JSON.stringify(value));
  };
  return (
    <form onSubmit={submit}>
      <Field schema={schema} label={label} draft={draft} onChange={setDraft} />
      <p class="actions">
        <button type="submit" class="primary">
          Answer
        </button>
      </p>
    </form>
  );
}

function Decision({ pending, answer }: { pending: DecisionWait; answer: Answerer }): JSX.Element {
  const { tool, args: asked = {} } = pending;
  // A call that was interrupted can only be repeated as it was.
  const isRepeat = pending.kind === 'interrupted';
  const [typedArgs, setArgs] = useState(JSON.stringify(asked, null, 2));
  const [typedReason, setReason] = useState('');
  const [problem, setProblem] = useState('');
  const [yes, no] = isRepeat ? ['Run again', 'Skip'] : ['Approve', 'Deny'];
  const approve = (): void => {
    try {
      const args = objectFrom(typedArgs, 'The list of arguments') ?? {};
      setProblem('');
      if (sameJson(args, asked)) answer({ approved: true }, `${yes}: ${tool}`);
      else answer({ approved: true, args }, `${yes}: ${tool} ${preview(args)}`);
    } catch (error) {
      setProblem(messageOf(error));
    }
  };
  const deny = (event: Event): void => {
    event.preventDefault();
    const reason = typedReason.trim() || undefined;
    answer({ approved: false, reason }, `${no}: ${reason ?? tool}`);
  };
  return (
    <form onSubmit={deny}>
      {Object.keys(asked).length > 0 && (
        <textarea
          class="code"
          aria-label="Arguments"
          readOnly={isRepeat}
          spellcheck={false}
          rows={Math.min(8, typedArgs.split('\n').length)}
          value={typedArgs}
          onInput={(event) => setArgs(event.currentTarget.value)}
        />
      )}
      <input
        aria-label="Reason, if you say no"
        placeholder="Reason, if you say no"
        value={typedReason}
        onInput={(event) => setReason(event.currentTarget.value)}
      />
      <p class="actions">
        <button type="button" class="primary" onClick={approve}>
          {yes}
        </button>
        <button type="submit">{no}</button>
      </p>
      {problem && (
        <p class="refusal" role="alert">
          {problem}
        </p>
      )}
    </form>
  );
}
