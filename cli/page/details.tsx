import type { ModelRequest, Usage } from 'agentchart';
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { isRecord, sameJson } from '../../core/json.ts';
import { machineId } from '../../inspect/ids.ts';
import { edgesFor } from '../../inspect/progress.ts';
import { isModelResponse } from '../../inspect/task-outcome.ts';
import type { EntryOf, Fault } from '../dev/protocol.ts';
import type { KeyChange } from './branch-states.ts';
import { counted, dollars, dotted, duration, partText } from './format.ts';
import { type CallLog, endingOf, type TimelineStep } from './steps.ts';
import type { Story } from './story.ts';
import { Figures, Origin, Section, Value } from './value.tsx';

const MAX_MESSAGES = 20;

/** All that is known of one step. */
export function Details({ step, story }: { step: TimelineStep; story: Story }): JSX.Element {
  const { entry, call, changes, state, who, text, tone } = step;
  const fault = entry.type === 'move' ? entry.cause : 'fault' in entry ? entry.fault : call?.end?.fault;
  const request = call?.start?.request && story.unpacked(call.start.request);
  return (
    <>
      <h3 class={`headline ${tone}`}>
        <span class="who">{who}</span> {entry.type === 'end' ? endingOf(entry) : fault ? text.split(': ')[0] : text}
      </h3>
      {call && <p class="facts">{factsOf(call)}</p>}
      {fault && <Problem fault={fault} />}
      {entry.type === 'move' && <MoveDetails move={entry} step={step} />}
      {changes.length > 0 && <Changes changes={changes} />}
      {entry.type === 'message' && shown('Sent', entry.parts.map(partText).join('\n'))}
      {entry.type === 'answer' && shown('Sent', entry.answer)}
      {'event' in entry && entry.type !== 'move' && shown('Event', entry.event)}
      {entry.type === 'progress' && shown('Progress', entry.data)}
      {entry.type === 'file' && shown('File', entry.file)}
      {entry.type === 'source' && shown('Source', entry.source)}
      {entry.type === 'shed' && shown("The provider's error", entry.shed.reason)}
      {call &&
        (request ? (
          <ModelDetails request={request} call={call} isReply={entry.type !== 'call'} />
        ) : (
          <CodeDetails call={call} />
        ))}
      {entry.type === 'end' && (
        <>
          {shown('Answer', entry.result?.text || undefined)}
          {entry.result && <Spending usage={entry.result.usage} />}
          {shown('Waits for', entry.session?.pending.length ? entry.session.pending : undefined)}
        </>
      )}
      {shown('Context of the machine', step.context)}
      {shown('State', state)}
    </>
  );
}

function shown(title: string, value: unknown, isClosed = false): JSX.Element | null {
  if (value === undefined) return null;
  return (
    <Section key={title} title={title} isClosed={isClosed}>
      <Value value={value} />
    </Section>
  );
}

function factsOf({ start, end, billed }: CallLog): string {
  const { inputTokens, cachedTokens, outputTokens, thoughtTokens } = billed?.usage ?? {};
  const cost = billed?.cost;
  return dotted(
    start?.kind === 'model' && start.name,
    start && end && duration(end.at - start.at),
    inputTokens && `${counted(inputTokens, 'token')} in${cachedTokens ? ` (${cachedTokens} cached)` : ''}`,
    outputTokens && `${outputTokens.toLocaleString('en')} out`,
    thoughtTokens && `${thoughtTokens.toLocaleString('en')} thinking`,
    cost !== undefined && dollars(cost),
  );
}

/** What a turn has spent so far, by agent, the dearest first. */
function Spending({ usage: { byAgent } }: { usage: Usage }): JSX.Element | null {
  const agents = Object.entries(byAgent)
    .filter(([, { modelCalls }]) => modelCalls)
    .sort(([, a], [, b]) => (b.cost ?? 0) - (a.cost ?? 0) || b.totalTokens - a.totalTokens);
  if (!agents.length) return null;
  const rows = agents.map(([name, { modelCalls, totalTokens, cost }]) => [
    name,
    modelCalls,
    totalTokens,
    cost === undefined ? 'no price' : dollars(cost),
  ]);
  return (
    <Section title="Spent in this turn">
      <Figures heads={['Agent', 'Calls', 'Tokens', 'Cost']} rows={rows} />
    </Section>
  );
}

function Problem({ fault }: { fault: Fault }): JSX.Element {
  return (
    <div class="problem">
      <p>{fault.message}</p>
      <Origin fault={fault} />
    </div>
  );
}

function MoveDetails({ move, step: { atlas } }: { move: EntryOf<'move'>; step: TimelineStep }): JSX.Element {
  const [edge] = edgesFor(atlas, move);
  const [from, to] = [edge?.from, edge?.to].map((id) => atlas.states.get(id ?? ''));
  const about = move.from === undefined ? atlas.machines.get(machineId(move.path))?.description : to?.description;
  return (
    <>
      <p class="facts">{dotted(from && `${from.label} → ${to?.label}`, about)}</p>
      {move.saved && <p class="saving">{move.saved} saved a model call.</p>}
      {(move.guard || move.tried) && (
        <Section title="Guards, in the order tried">
          <ol class="guards">
            {move.tried?.map((guard) => (
              <li key={guard}>
                <code>{guard}</code> did not hold
              </li>
            ))}
            <li class="held">
              {move.guard ? (
                <>
                  <code>{move.guard}</code> held
                </>
              ) : (
                'so the default was taken'
              )}
            </li>
          </ol>
        </Section>
      )}
      {shown('Item', move.item)}
    </>
  );
}

function Changes({ changes }: { changes: KeyChange[] }): JSX.Element {
  return (
    <Section title="Written">
      {changes.map(({ key, before, after }) => (
        <div key={key} class="change">
          <code>{key}</code>
          {after === undefined && ' deleted'}
          {after !== undefined && sameJson(before, after) && ' has the same value as before'}
          {before !== undefined && !sameJson(before, after) && (
            <del>
              <Value value={JSON.stringify(before, null, 2)} />
            </del>
          )}
          {after !== undefined && (
            <ins>
              <Value value={JSON.stringify(after, null, 2)} />
            </ins>
          )}
        </div>
      ))}
    </Section>
  );
}

function ModelDetails({
  request,
  call,
  isReply,
}: {
  request: ModelRequest;
  call: CallLog;
  isReply: boolean;
}): JSX.Element {
  const [isWhole, setWhole] = useState(false);
  const skipped = isWhole ? 0 : Math.max(0, request.contents.length - MAX_MESSAGES);
  const response = call.end?.output;
  const reply = shown('Reply', isModelResponse(response) ? response.parts.map(partText).join('\n') : undefined);
  return (
    <>
      {isReply && reply}
      {shown('Instruction', request.instruction)}
      <Section title={counted(request.contents.length, 'message')}>
        {skipped > 0 && (
          <button type="button" class="link" onClick={() => setWhole(true)}>
            Show {counted(skipped, 'earlier message')}
          </button>
        )}
        {request.contents.slice(skipped).map(({ role, parts }, index) => (
          <div key={skipped + index} class={`content ${role}`}>
            <span class="who">{role}</span>
            <Value value={parts.map(partText).join('\n')} />
          </div>
        ))}
      </Section>
      {!isReply && reply}
      {shown(counted(request.tools.length, 'tool'), request.tools.length ? request.tools : undefined, true)}
      {shown('Request as JSON', request, true)}
      {shown('Reply as JSON', response, true)}
    </>
  );
}

function CodeDetails({ call: { start, end, asked, answered } }: { call: CallLog }): JSX.Element {
  const result = isRecord(end?.output) ? end.output.value : undefined;
  const told = answered?.response;
  return (
    <>
      {shown('Arguments', start?.args ?? asked?.args)}
      {shown('Result', result ?? undefined)}
      {shown('What the model is told', sameJson(told, result) || sameJson(told, { output: result }) ? undefined : told)}
    </>
  );
}
