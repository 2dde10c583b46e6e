import type { Outline, OutlineEdge, OutlineState } from 'agentchart/inspect';
import { stateId } from '../../inspect/ids.ts';
import { drawn, isPlain, outlinesIn, stepOf, waitWords } from '../../inspect/progress.ts';

// What the chart shows of an outline, before it has positions.

/** A line in a box: a rule, a tool or a machine inside. */
export interface BoxRow {
  /** The id of its edge, its tool or its machine. */
  id: string;
  type: 'rule' | 'tool' | 'machine';
  text: string;
  note?: string;
  /** The machine that it opens. */
  opens?: string;
}

/** Something to draw, with all that is inside it. */
export interface Box {
  id: string;
  /** A `card` is a machine that is closed; a `frame` is a machine or state that shows what it holds. */
  shape: 'start' | 'state' | 'card' | 'frame';
  title: string;
  state?: OutlineState;
  machine?: Outline;
  /** A state that has a line for the model calls made or saved in it. */
  counts?: boolean;
  rows: BoxRow[];
  boxes: Box[];
  edges: Pick<OutlineEdge, 'id' | 'from' | 'to' | 'label' | 'rule'>[];
}

/** Workflows are opened up to this many states, and agents too if the whole can be taken in at once. */
const ROOM = { workflows: 200, agents: 18 };
const MAX_ROWS = 8;
const NOTHING: ReadonlySet<string> = new Set();

/**
 * The box of the machine `focus`, with as much of what is inside it as there is room for. `taken` has the ids of what
 * is drawn only because a run used it: plumbing edges, rows past the limit, and states in which a call was saved.
 */
export function sceneOf(focus: Outline, taken: ReadonlySet<string>): Box {
  const open = opened(focus);
  const empty = { rows: [], boxes: [], edges: [] };

  function machineBox(machine: Outline, state?: OutlineState): Box {
    const shared = { id: state?.id ?? machine.id, title: machine.name, machine, state, ...empty };
    if (!open.has(machine)) return { ...shared, shape: 'card', rows: capped(rowsOf(machine, taken), taken) };
    const { states, edges } = machine === focus ? drawn(machine, taken) : withoutDone(machine, taken);
    const [only] = states;
    if (states.length === 1 && only?.runs.length && !edges.length && machine.kind === 'parallel')
      return { ...shared, shape: 'frame', boxes: only.runs.map((run) => machineBox(run)) };
    const regions = states.filter(({ role }) => role === 'regions').map(({ id }) => id);
    const starts = states.filter(({ initial, parent = '' }) => initial && !regions.includes(parent));
    const level = (parent?: string): Box[] => [
      ...starts
        .filter((one) => one.parent === parent)
        .map(({ id }): Box => ({ id: `start ${id}`, shape: 'start', title: '', ...empty })),
      ...states.filter((one) => one.parent === parent).map((one) => stateBox(machine, one, level(one.id))),
    ];
    const entries = starts.map(({ id }) => ({
      id: `entry ${id}`,
      from: `start ${id}`,
      to: id,
      label: '',
      rule: false,
    }));
    return { ...shared, shape: 'frame', boxes: level(), edges: [...entries, ...edges] };
  }

  function stateBox(machine: Outline, state: OutlineState, substates: Box[]): Box {
    const step = stepOf(state);
    if (step && !substates.length) return machineBox(step, state);
    const boxes = [...substates, ...shownIn(state).map((run) => machineBox(run))];
    const shape = boxes.length ? 'frame' : 'state';
    const counts = state.role === 'model' || state.role === 'callback' || taken.has(state.id);
    return {
      id: state.id,
      shape,
      title: state.label,
      state,
      counts,
      rows: toolRows(machine, state),
      boxes,
      edges: [],
    };
  }

  return machineBox(focus);
}

/** A call of a tool is a row of its state, not a box. */
function shownIn({ role, runs }: OutlineState): Outline[] {
  return role === 'tools' ? [] : runs;
}

/** Workflows open first, from the top. Then agents do, if there is room for all that have something to show. */
function opened(focus: Outline): Set<Outline> {
  const sizeOf = (machine: Outline): number => drawn(machine, NOTHING).states.length;
  const toolCount = ({ states }: Outline): number => states.flatMap(({ tools }) => tools).length;
  const open = new Set([focus]);
  const agents: Outline[] = [];
  let size = sizeOf(focus);
  for (const machine of open) {
    for (const child of machine.states.flatMap(shownIn).filter((one) => !isPlain(one, NOTHING))) {
      if (child.kind === 'agent' || child.kind === 'decide') agents.push(child);
      else if (size + sizeOf(child) <= ROOM.workflows) {
        open.add(child);
        size += sizeOf(child);
      }
    }
  }
  const fits =
    agents.reduce((sum, agent) => sum + sizeOf(agent) + toolCount(agent) / 2, size) <= ROOM.agents &&
    focus.kind !== 'agent';
  return fits ? new Set([...open, ...agents]) : open;
}

/** Inside another chart, the arrow that leaves a workflow already says that it is done. */
function withoutDone(machine: Outline, taken: ReadonlySet<string>): Pick<Outline, 'states' | 'edges'> {
  const { states, edges } = drawn(machine, taken);
  const done = states.find(({ label, role }) => role === 'final' && label === 'done' && machine.kind !== 'machine');
  const others = edges.filter(({ to }) => to !== done?.id);
  if (edges.length - others.length !== 1 || machine.kind === 'loop') return { states, edges };
  return { states: states.filter((state) => state !== done), edges: others };
}

/** The rows that a machine's card leaves out, unless a run has used them. */
export function overflowOf(machine: Outline): BoxRow[] {
  const rows = rowsOf(machine, NOTHING);
  return rows.length > MAX_ROWS ? rows.slice(MAX_ROWS - 1) : [];
}

function rowsOf(machine: Outline, taken: ReadonlySet<string>): BoxRow[] {
  const { states, edges } = drawn(machine, taken);
  const calling = states.find(({ role }) => role === 'tools')?.id;
  // An ending is labelled with its tool's name, which is a row too.
  const textOf = ({ from, label, plumbing }: OutlineEdge): string =>
    from === calling && !plumbing ? `ends after ${label}` : label;
  return [
    ...edges.filter(({ rule }) => rule).map((edge): BoxRow => ({ id: edge.id, type: 'rule', text: textOf(edge) })),
    ...states.flatMap((state) => toolRows(machine, state)),
    ...states.flatMap(shownIn).map(({ id, name }): BoxRow => ({ id, type: 'machine', text: name, opens: id })),
  ];
}

function toolRows(machine: Outline, { tools, runs }: OutlineState): BoxRow[] {
  return tools.map((tool) => ({
    id: stateId(machine.id, tool.name),
    type: 'tool',
    text: tool.name,
    note: waitWords(tool).join(', ') || undefined,
    opens: runs.find(({ name }) => name === tool.name)?.id,
  }));
}

function capped(rows: BoxRow[], taken: ReadonlySet<string>): BoxRow[] {
  const shown = rows.filter(({ id }, index) => index < MAX_ROWS - 1 || taken.has(id));
  if (rows.length - shown.length < 2) return rows;
  return [...shown, { id: 'more', type: 'machine', text: `and ${rows.length - shown.length} more` }];
}

/** The outermost machine whose chart has a box or a row for the machine `target`. */
export function focusFor(root: Outline, target: string): Outline {
  const boxesIn = (box: Box): Box[] => box.boxes.flatMap((child) => [child, ...boxesIn(child)]);
  const boxes = boxesIn(sceneOf(root, NOTHING));
  if (root.id === target || boxes.some((box) => shows(box, target))) return root;
  const around = outlinesIn(root).filter(({ id }) => id !== root.id && target.startsWith(`${id}/`));
  const nearest = around.findLast(({ id }) => boxes.some((box) => shows(box, id)));
  return nearest ? focusFor(nearest, target) : root;
}

/** Whether a box is the machine, or has a row for it. */
export function shows({ machine, rows }: Box, id: string): boolean {
  return machine?.id === id || rows.some(({ opens }) => opens === id);
}
