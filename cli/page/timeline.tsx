import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Step } from './steps.ts';

interface Props {
  steps: Step[];
  /** The log index of the selected step. Absent: the page follows the run. */
  cursor: number | undefined;
  select(cursor: number | undefined): void;
}

/** The steps of a session to select from, and the details of the selected one. */
export function Timeline({ steps, cursor, select }: Props): JSX.Element {
  const list = useRef<HTMLDivElement>(null);
  const last = steps.length - 1;
  const at = cursor === undefined ? last : steps.findIndex(({ index }) => index === cursor);
  const selected = steps[at];
  const go = (to: number): void => select(to >= last ? undefined : steps[Math.max(to, 0)]?.index);
  useEffect(() => void list.current?.children[at]?.scrollIntoView({ block: 'nearest' }), [at]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: last }[
      event.key
    ];
    if (to === undefined) return;
    event.preventDefault();
    go(to);
  };
  const onClick = ({ target }: MouseEvent): void => {
    const row = (target as Element).closest('[role=option]');
    if (row) go([...(list.current?.children ?? [])].indexOf(row));
  };
  return (
    <section class="timeline" aria-label="Timeline">
      <div class="bar">
        <h2>Timeline</h2>
        <button type="button" aria-label="Step back" onClick={() => go(at - 1)}>
          ↑
        </button>
        <button type="button" aria-label="Step forward" onClick={() => go(at + 1)}>
          ↓
        </button>
        <button type="button" aria-pressed={cursor === undefined} onClick={() => go(last)}>
          Latest
        </button>
      </div>
      <div
        class="steps"
        role="listbox"
        aria-label="Steps"
        aria-activedescendant={selected && `step-${selected.index}`}
        tabIndex={0}
        ref={list}
        onKeyDown={onKeyDown}
        onClick={onClick}
      >
        {steps.map(({ index, who, text, tone, isSaving }) => (
          <div
            key={index}
            id={`step-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === selected?.index}
            class={`step ${tone}`}
          >
            <span class="who">{who}</span>
            <span class="what">{text}</span>
            {isSaving && <span class="badge saved">saved</span>}
          </div>
        ))}
      </div>
      <section class="details" aria-label="Details">
        {!selected && (
          <p class="hint">
            Each transition, model request and change of state appears here. Select one to see the chart as it was then.
          </p>
        )}
        {Object.entries(selected?.details ?? {}).map(([heading, value]) =>
          value === undefined ? null : (
            <div key={heading}>
              <h3>{heading}</h3>
              <pre>{typeof value === 'string' ? value : JSON.stringify(value, null, 2)}</pre>
            </div>
          ),
        )}
      </section>
    </section>
  );
}
