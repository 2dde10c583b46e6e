import type { Outline } from 'agentchart/inspect';
import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { type Atlas, outlinesIn } from '../../inspect/progress.ts';
import { ChartBox } from './chart-box.tsx';
import { Edges } from './chart-edges.tsx';
import { type Layout, layoutOf } from './layout.ts';
import type { Moment } from './moment.ts';
import { focusFor, overflowOf, sceneOf, shows } from './scene.ts';
import { type Size, useSize } from './use-size.ts';
import { useView } from './use-view.ts';

interface Props {
  atlas: Atlas;
  moment: Moment;
  /** The end of the turn. The chart has room for all of it, so that nothing moves as the user steps through. */
  whole: Moment;
  /** The id of the machine that the chart follows. */
  here: string | undefined;
  /** The id of the machine to keep in view when none is running. */
  last?: string;
  /** What the chart shows, if it is not the conversation as it is now. */
  caption?: string;
}

const NO_SIZE: Size = { width: 1, height: 1 };

/** The statechart at one moment of a turn. */
export function Chart({ atlas, moment, whole, here, last, caption }: Props): JSX.Element {
  const { root } = atlas;
  // The machine that the user has opened. There is none while the chart follows the run.
  const [pinnedId, pin] = useState<string>();
  const [shown, setShown] = useState<{ id: string; layout: Layout }>();
  const pane = useRef<HTMLElement>(null);
  const crumb = useRef<HTMLButtonElement>(null);
  const wasOpened = useRef(false);
  const room = useSize(pane);
  // A call of a tool is shown as its agent's row.
  const target =
    here !== undefined && atlas.machines.get(here)?.kind === 'toolCall' ? here.replace(/\/[^/]*$/, '') : here;
  const followed = useMemo(() => focusFor(root, target ?? ''), [root, target]);
  const focus = pinnedId === undefined ? followed : (atlas.machines.get(pinnedId) ?? root);
  const above = [...atlas.machines.values()].filter(({ id }) => id === focus.id || focus.id.startsWith(`${id}/`));
  const extras = useMemo(() => extrasOf(focus, whole), [focus, whole]);
  const layout = shown?.layout;
  const view = useView(layout ?? NO_SIZE, room ?? NO_SIZE, shown?.id ?? '', () => pin(focus.id));

  // One layout at a time, so that a quick run does not queue up many that nobody will see.
  const queue = useRef<Promise<unknown>>(Promise.resolve());
  useEffect(() => {
    let isLatest = true;
    queue.current = queue.current.then(async () => {
      if (!isLatest || !room) return;
      const next = await layoutOf(sceneOf(focus, new Set(extras.split('\n'))), room).catch(reportError);
      if (next) setShown({ id: focus.id, layout: next });
    });
    return () => {
      isLatest = false;
    };
  }, [focus, extras, room]);

  const spot = pinnedId === undefined && layout ? spotOf(layout, target ?? last, moment) : undefined;
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a new spot or size moves the view
  useLayoutEffect(() => spot && view.reveal(spot.at), [spot, room]);
  // Opening a machine removes the button that had the focus. Moving it any later could take it from the user's next spot.
  useLayoutEffect(() => {
    if (wasOpened.current) crumb.current?.focus();
    wasOpened.current = false;
  });

  const drawing = useMemo(() => {
    const open = (id: string): void => {
      wasOpened.current = true;
      pin(id);
    };
    return (
      layout && (
        <>
          {layout.boxes.map((box) => (
            <ChartBox key={box.id} box={box} moment={moment} open={open} />
          ))}
          <Edges layout={layout} moment={moment} />
        </>
      )
    );
  }, [layout, moment]);
  const revealFocused = ({ target }: FocusEvent): void => {
    const box = target instanceof Element && target.closest<HTMLElement>('.box:has(:focus-visible)');
    if (box)
      view.reveal({
        x: box.offsetLeft,
        y: box.offsetTop,
        width: box.offsetWidth,
        height: Math.min(box.offsetHeight, 240),
      });
  };
  return (
    <section class="chart" aria-label="Statechart">
      <nav class="crumbs" aria-label="Where you are">
        {above.map(({ id, name }) => (
          <button
            key={id}
            type="button"
            ref={id === focus.id ? crumb : undefined}
            class="crumb"
            aria-current={id === focus.id}
            onClick={() => pin(id)}
          >
            {name}
          </button>
        ))}
        <span class="kind">{focus.kind === 'toolCall' ? 'tool' : focus.kind}</span>
        <span class="about">{focus.description}</span>
      </nav>
      {caption && <p class="caption">{caption}</p>}
      <section
        class="pane"
        ref={pane}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it is panned and zoomed by keyboard
        tabIndex={0}
        aria-label="Chart. Arrows pan, + and - zoom, 0 fits."
        onFocusIn={revealFocused}
        {...view.handlers}
      >
        <div class="canvas" style={{ transform: `translate(${view.x}px, ${view.y}px) scale(${view.scale})` }}>
          {drawing}
        </div>
      </section>
      <div class="chart-foot">
        <p class="legend">
          <span class="key visited">taken</span>
          <span class="key active">now</span>
          <span class="key rule">rule</span>
          <span class="key fired">fired</span>
        </p>
        <p class="controls">
          <button
            type="button"
            aria-pressed={pinnedId === undefined}
            title="Keep the active agent in view"
            onClick={() => pin(pinnedId === undefined ? focus.id : undefined)}
          >
            Follow
          </button>
          <button type="button" aria-label="Zoom out" onClick={() => view.zoom(0.8)}>
            −
          </button>
          <button type="button" aria-label="Zoom in" onClick={() => view.zoom(1.25)}>
            +
          </button>
          <button type="button" onClick={view.fit}>
            Fit
          </button>
        </p>
      </div>
    </section>
  );
}

/** The ids of what is drawn only because this turn used it, a line each. */
function extrasOf(focus: Outline, { taken, calls, called, visited }: Moment): string {
  return outlinesIn(focus)
    .filter(({ states }) => states.some(({ id }) => visited.has(id)))
    .flatMap((machine) => [
      ...overflowOf(machine).filter(({ id }) => taken.has(id) || called.has(id)),
      ...machine.edges.filter(({ id, plumbing }) => plumbing && taken.has(id)),
      ...machine.states.filter(({ id, role }) => role !== 'model' && role !== 'callback' && calls.has(id)),
    ])
    .map(({ id }) => id)
    .join('\n');
}

/** The box to keep in view: the active state of the machine if it is open, or else the box that stands for it or holds it. */
function spotOf(
  { boxes }: Layout,
  machine: string | undefined,
  { active, failed }: Moment,
): Layout['boxes'][number] | undefined {
  if (machine === undefined) return undefined;
  const isMarked = (id: string): boolean => id.startsWith(`${machine}:`) && (active.has(id) || failed.has(id));
  return (
    boxes.findLast(({ id }) => isMarked(id)) ??
    boxes.find((box) => shows(box, machine)) ??
    boxes.findLast((box) => box.machine && machine.startsWith(`${box.machine.id}/`))
  );
}
