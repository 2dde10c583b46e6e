import type { JSX } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Details } from './details.tsx';
import { dotted, duration } from './format.ts';
import { widthOf } from './layout.ts';
import type { TimelineStep } from './steps.ts';
import type { Story } from './story.ts';
import { tokensOf } from './turn.ts';
import { useSize } from './use-size.ts';

interface Props {
  story: Story;
  /** With no step selected, the page follows the run. */
  selected: TimelineStep | undefined;
  select(step: TimelineStep | undefined): void;
}

const KINDS: Record<string, TimelineStep['tone'][] | undefined> = {
  'All steps': undefined,
  Calls: ['model', 'tool'],
  Rules: ['rule'],
  Writes: ['state'],
  Errors: ['error'],
};

/** Rows are of one height, so that only those in view need to exist. A long name gets a line of its own. */
const ROW = { short: 24, tall: 40 };
const MAX_NAME_WIDTH = 96;
const OVERSCAN = 10;

/** The steps of a conversation to select from, and the details of the selected one. */
export function Timeline({ story, selected, select }: Props): JSX.Element {
  const [kind, setKind] = useState('All steps');
  const [search, setSearch] = useState('');
  const [top, setTop] = useState(0);
  const list = useRef<HTMLDivElement>(null);
  const room = useSize(list)?.height ?? 0;
  const count = story.steps.length;
  const steps = useMemo(() => matching(story.steps.slice(0, count), kind, search), [story, count, kind, search]);
  const nameWidth = useMemo(
    () => Math.max(0, ...[...new Set(steps.map(({ who }) => who))].map((who) => widthOf(who, 'small'))),
    [steps],
  );
  const isTall = nameWidth > MAX_NAME_WIDTH;
  const height = isTall ? ROW.tall : ROW.short;
  const last = steps.length - 1;
  const at = selected ? steps.findLastIndex(({ index }) => index <= selected.index) : last;
  const shown = selected ?? story.steps.at(-1);
  const go = (to: number): void => {
    const step = steps[Math.max(0, Math.min(to, last))];
    select(step === story.steps.at(-1) ? undefined : step);
  };

  // A list that has been scrolled away from the latest step stays where it is.
  const isAtEnd = useRef(true);
  const hadSelection = useRef(false);
  useLayoutEffect(() => {
    const element = list.current;
    if (element && (selected || hadSelection.current || isAtEnd.current)) {
      element.scrollTop = Math.max(Math.min(element.scrollTop, at * height), (at + 1) * height - room);
      setTop(element.scrollTop);
    }
    hadSelection.current = selected !== undefined;
  }, [at, height, room, selected]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const keys: Record<string, number> = {
      ArrowUp: at - 1,
      ArrowDown: at + 1,
      PageUp: at - 10,
      PageDown: at + 10,
      Home: 0,
      End: last,
    };
    const to = keys[event.key];
    if (to === undefined) return;
    event.preventDefault();
    go(to);
  };
  const first = Math.max(0, Math.min(Math.floor(top / height), last) - OVERSCAN);
  const inView = steps.slice(first, first + Math.ceil(room / height) + 2 * OVERSCAN);
  return (
    <div class="timeline">
      <div class="controls">
        <input
          type="search"
          aria-label="Find a step"
          placeholder="Find"
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
        <select aria-label="Kind of step" onChange={(event) => setKind(event.currentTarget.value)}>
          {Object.keys(KINDS).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <button
          type="button"
          aria-pressed={!selected}
          onClick={() => {
            select(undefined);
            list.current?.scrollTo(0, list.current.scrollHeight);
          }}
        >
          Latest
        </button>
      </div>
      <div
        class={isTall ? 'steps tall' : 'steps'}
        role="listbox"
        aria-label="Steps"
        aria-activedescendant={shown && `step-${shown.index}`}
        tabIndex={0}
        ref={list}
        onKeyDown={onKeyDown}
        onClick={({ target }) => {
          const position = target instanceof Element && target.closest('[role=option]')?.ariaPosInSet;
          if (position) go(Number(position) - 1);
          list.current?.focus();
        }}
        onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
          isAtEnd.current = scrollHeight - scrollTop - clientHeight < height || (scrollTop >= top && isAtEnd.current);
          setTop(scrollTop);
        }}
      >
        <div
          style={{
            height: `${steps.length * height}px`,
            paddingTop: `${first * height}px`,
            '--who': `${nameWidth + 2}px`,
          }}
        >
          {inView.map((step, offset) => (
            <div
              key={step.index}
              id={`step-${step.index}`}
              role="option"
              tabIndex={-1}
              aria-selected={step === shown}
              aria-posinset={first + offset + 1}
              aria-setsize={steps.length}
              class={`step ${step.tone}`}
              style={{ height: `${height}px` }}
            >
              <span class="who" title={step.who}>
                <span>{step.who.slice(0, Math.max(0, step.who.search(/.{0,8}$/u)))}</span>
                <span>{/.{0,8}$/u.exec(step.who)?.[0]}</span>
              </span>
              <span class="what" title={step.text}>
                {step.text}
              </span>
              {step.entry.type === 'move' && step.entry.saved ? (
                <span class="badge saved">saved</span>
              ) : (
                <span class="meta">{metaOf(step)}</span>
              )}
            </div>
          ))}
        </div>
        {count > 0 && !steps.length && <p class="hint">No step matches.</p>}
      </div>
      <section class="details" aria-label="Details" key={selected?.index}>
        {shown ? (
          <Details step={shown} story={story} />
        ) : (
          <p class="hint">
            Each transition, call and write appears here. Select one to see why it happened, and the chart, state and
            totals as they were then.
          </p>
        )}
      </section>
    </div>
  );
}

function matching(steps: TimelineStep[], kind: string, search: string): TimelineStep[] {
  const tones = KINDS[kind];
  const plain = (text: string): string => text.normalize('NFKC').toLowerCase();
  const words = plain(search).split(/\s+/).filter(Boolean);
  return steps.filter(
    ({ tone, who, text }) =>
      (!tones || tones.includes(tone)) && words.every((word) => plain(`${who} ${text}`).includes(word)),
  );
}

/** What a call took, on the row that ends it. */
function metaOf({ entry, call }: TimelineStep): string {
  if (!call?.start || !call.end || entry.type === 'tool-call' || entry.type === 'move') return '';
  if (entry.type === 'call' && entry.kind === 'model') return '';
  const tokens = call.billed && tokensOf(call.billed);
  return dotted(
    tokens && `${tokens.toLocaleString('en', { notation: 'compact' })} tok`,
    duration(call.end.at - call.start.at),
  );
}
