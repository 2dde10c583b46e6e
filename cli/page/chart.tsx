import type { Outline } from 'agentchart/inspect';
import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Atlas, outlinesIn } from '../../inspect/progress.ts';
import { ChartBox } from './chart-box.tsx';
import { classes } from './classes.ts';
import { type Layout, layoutOf, type Size, scaleIn } from './layout.ts';
import type { Moment } from './moment.ts';
import { sceneOf } from './scene.ts';

interface Props {
  atlas: Atlas;
  moment: Moment;
  /** The end of the turn. The chart has room for all of it, so that nothing moves as the user steps through. */
  whole: Moment;
}

/** Below this, text is too small to read, and the chart scrolls instead. */
const SCALE = { least: 0.72, most: 1.2 };

/** The statechart at one moment of a turn. */
export function Chart({ atlas, moment, whole }: Props): JSX.Element {
  const [focusId, open] = useState('');
  const shownId = useRef(focusId);
  const [layout, setLayout] = useState<Layout>();
  const [room, setRoom] = useState<Size>();
  const pane = useRef<HTMLDivElement>(null);
  const here = useRef<HTMLButtonElement>(null);
  const focus = atlas.machines.get(focusId) as Outline;
  const above = [...atlas.machines.values()].filter(({ id }) => id === focusId || focusId.startsWith(`${id}/`));
  const extras = outlinesIn(focus)
    .flatMap(({ states, edges }) => [
      ...edges.filter(({ id, plumbing }) => plumbing && whole.taken.has(id)),
      ...states.filter(({ id, role }) => role === 'final' && whole.calls.has(id)),
    ])
    .map(({ id }) => id)
    .join('\n');

  useLayoutEffect(() => {
    const element = pane.current as HTMLDivElement;
    const observer = new ResizeObserver(() =>
      setRoom({ width: element.offsetWidth - 24, height: element.offsetHeight - 24 }),
    );
    observer.observe(element, { box: 'border-box' });
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    let isLatest = true;
    if (room) layoutOf(sceneOf(focus, new Set(extras.split('\n'))), room).then((next) => isLatest && setLayout(next));
    return () => {
      isLatest = false;
    };
  }, [focus, extras, room]);
  useEffect(() => {
    [...(pane.current?.querySelectorAll('.box.active') ?? [])]
      .at(-1)
      ?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  });

  // The button that was pressed has gone. A frame later would take the focus from wherever the user has moved on to.
  useLayoutEffect(() => {
    if (focusId !== shownId.current) here.current?.focus();
    shownId.current = focusId;
  }, [focusId]);

  const scale = layout && room ? scaleOf(layout, room) : 1;
  return (
    <section class="chart" aria-label="Statechart">
      <nav class="bar" aria-label="Where you are">
        {above.map(({ id, name }) => (
          <button
            key={id}
            type="button"
            ref={id === focusId ? here : undefined}
            class="crumb"
            aria-current={id === focusId}
            onClick={() => open(id)}
          >
            {name}
          </button>
        ))}
        <span class="kind">{focus.kind === 'toolCall' ? 'tool' : focus.kind}</span>
        <span class="about">{focus.description}</span>
      </nav>
      <div class="pane" ref={pane}>
        {layout && (
          <div class="canvas" style={{ width: `${layout.width}px`, height: `${layout.height}px`, zoom: scale }}>
            {layout.boxes.map((box) => (
              <ChartBox key={box.id} box={box} moment={moment} open={open} />
            ))}
            <Edges layout={layout} moment={moment} />
          </div>
        )}
      </div>
      <p class="legend">
        <span class="key visited">path taken</span>
        <span class="key active">here now</span>
        <span class="key rule">rule</span>
        <span class="key fired">rule that fired</span>
        <span>Click an agent to look inside.</span>
      </p>
    </section>
  );
}

function scaleOf(layout: Size, room: Size): number {
  const whole = scaleIn(layout, room);
  if (whole >= SCALE.least) return Math.min(whole, SCALE.most);
  return Math.max(SCALE.least, Math.min(1, room.width / layout.width));
}

function Edges({ layout: { edges, width, height }, moment }: { layout: Layout; moment: Moment }): JSX.Element {
  const classOf = ({ id, to, rule }: Layout['edges'][number]): string =>
    classes({
      rule,
      taken: id.startsWith('entry ') ? moment.visited.has(to) : moment.taken.has(id),
      current: moment.current.has(id),
    });
  return (
    <>
      <svg width={width} height={height} aria-hidden="true">
        <marker
          id="head"
          viewBox="0 0 10 10"
          refX="9"
          refY="5"
          markerWidth="9"
          markerHeight="9"
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M0 0.5 10 5 0 9.5z" fill="context-stroke" />
        </marker>
        {edges.map((edge) => (
          <path key={edge.id} class={`edge ${classOf(edge)}`} d={rounded(edge.points)} marker-end="url(#head)" />
        ))}
      </svg>
      {edges.map(({ labelAt: at, ...edge }) =>
        at ? (
          <span
            key={edge.id}
            class={`label ${classOf(edge)}`}
            title={edge.label}
            style={{ left: `${at.x}px`, top: `${at.y}px`, width: `${at.width}px` }}
          >
            {edge.label}
          </span>
        ) : null,
      )}
    </>
  );
}

/** A path through the points, with its corners rounded. */
function rounded(points: Layout['edges'][number]['points']): string {
  const steps = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!(before && after)) return `${before ? 'L' : 'M'}${point.x} ${point.y}`;
    const toward = ({ x, y }: typeof point): string => {
      const share = Math.min(0.5, 7 / Math.hypot(x - point.x, y - point.y));
      return `${point.x + (x - point.x) * share} ${point.y + (y - point.y) * share}`;
    };
    return `L${toward(before)}Q${point.x} ${point.y} ${toward(after)}`;
  });
  return steps.join('');
}
