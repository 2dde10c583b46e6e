import type { ELK, ElkNode, ElkPoint } from 'elkjs';
import Elk from 'elkjs/lib/elk-api.js';
import type { Box } from './scene.ts';
import type { Size } from './use-size.ts';

/** A size at a position. */
export type Rect = Size & ElkPoint;

/** A scene with positions. */
export interface Layout extends Size {
  /** Frames come before what they hold. */
  boxes: (Box & { at: Rect })[];
  edges: (Box['edges'][number] & { points: ElkPoint[]; labelAt?: Rect })[];
}

type Direction = 'DOWN' | 'RIGHT';

/** The way that the outermost chart runs, and the way that the charts inside it run. */
type Directions = [outer: Direction, inner: Direction];

const USUAL_DIRECTIONS: Directions = ['DOWN', 'DOWN'];
const OTHER_DIRECTIONS: Directions[] = [
  ['DOWN', 'RIGHT'],
  ['RIGHT', 'DOWN'],
];

// These have to match chart.css.
const FONTS = { title: '600 14px', state: '500 13px', small: '500 12px' };
const FAMILY = getComputedStyle(document.body).fontFamily;
const HEIGHTS = { state: 32, card: 36, header: 34, description: 18, row: 22, label: 20 };
/** A description may be cut to this width. A name is never cut. */
const MAX_DESCRIPTION = 230;

// A large chart takes a while to lay out, so that is done off the page's thread.
const elk = new (Elk as unknown as new (options: { workerUrl: string }) => ELK)({ workerUrl: 'elk-worker.js' });
const ruler = new OffscreenCanvas(1, 1).getContext('2d') as OffscreenCanvasRenderingContext2D;

/** Lays a scene out in the directions in which it is largest in `room`. */
export async function layoutOf(scene: Box, room: Size): Promise<Layout> {
  const layOut = async (directions: Directions): Promise<Layout> =>
    placed(scene, await elk.layout(graphOf(scene, directions)));
  let best = await layOut(USUAL_DIRECTIONS);
  for (const directions of OTHER_DIRECTIONS) {
    // A layout that fits is good enough, and a long chart has to be scrolled whichever way it runs.
    if (scaleIn(best, room) >= 1 || best.boxes.length > 40) break;
    const layout = await layOut(directions);
    if (scaleIn(layout, room) > scaleIn(best, room) * 1.1) best = layout;
  }
  return best;
}

/** The scale at which something just fits. */
function scaleIn(size: Size, room: Size): number {
  return Math.min(room.width / size.width, room.height / size.height);
}

/** How wide a text is in one of the page's fonts. */
export function widthOf(text: string | undefined, font: keyof typeof FONTS): number {
  ruler.font = `${FONTS[font]} ${FAMILY}`;
  return text ? Math.ceil(ruler.measureText(text).width) + 2 : 0;
}

/** The first line of a box has room for the badges that a run may add, so that nothing moves when it does. */
function headWidthOf({ title, machine, rows, counts }: Box): number {
  if (!machine) return Math.max(widthOf(title, 'state') + 4, counts ? widthOf('0 call saved', 'small') + 14 : 0);
  const badges = rows.length ? widthOf('00 calls 0 saved', 'small') + 30 : widthOf('00 calls', 'small') + 14;
  return widthOf(title, 'title') + badges + 10;
}

function sizeOf(box: Box): Size {
  const { shape, machine, rows, counts } = box;
  if (shape === 'start') return { width: 10, height: 10 };
  const description = shape === 'card' ? machine?.description : undefined;
  const lines = rows.map(
    ({ text, note, opens }) =>
      widthOf(text, 'small') +
      widthOf(note, 'small') +
      (note ? 38 : 30) +
      (opens ? widthOf('00 calls', 'small') + 14 : 0),
  );
  const below = (description || counts ? HEIGHTS.description : 0) + (rows.length && rows.length * HEIGHTS.row + 4);
  return {
    width: Math.max(headWidthOf(box), Math.min(widthOf(description, 'small'), MAX_DESCRIPTION), ...lines) + 28,
    height: (machine ? HEIGHTS.card : HEIGHTS.state) + below,
  };
}

function graphOf(scene: Box, [outer, inner]: Directions): ElkNode {
  const nodeOf = (box: Box, direction: Direction): ElkNode => {
    const size = sizeOf(box);
    const id = `box ${box.id}`;
    if (box.shape !== 'frame') return { id, ...size };
    const hasCrossings = [box, ...box.boxes].some(({ state }) => state?.role === 'group' || state?.role === 'regions');
    // Branches stand in a row, or in a block if there are many.
    const isRow = !hasCrossings && !box.edges.length;
    return {
      id,
      children: box.boxes.map((child) => nodeOf(child, child.machine ? inner : direction)),
      edges: box.edges.map(({ id, from, to, label, rule }) => ({
        id,
        sources: [`box ${from}`],
        targets: [`box ${to}`],
        labels: label
          ? [
              {
                text: label,
                width: widthOf(label, 'small') + (rule ? 32 : 10),
                height: HEIGHTS.label,
                layoutOptions: { 'elk.edgeLabels.inline': 'true' },
              },
            ]
          : [],
      })),
      layoutOptions: {
        'elk.algorithm': isRow && box.boxes.length > 4 ? 'rectpacking' : 'layered',
        'elk.separateConnectedComponents': 'false',
        'elk.layered.considerModelOrder.strategy': isRow ? 'NODES_AND_EDGES' : 'NONE',
        'elk.direction': isRow ? outer : direction,
        // Only a hand-written machine has arrows that cross the borders of its states.
        'elk.hierarchyHandling': hasCrossings ? 'INCLUDE_CHILDREN' : 'SEPARATE_CHILDREN',
        'elk.padding':
          box === scene
            ? '[top=14,left=14,bottom=14,right=14]'
            : `[top=${HEIGHTS.header + 10},left=16,bottom=16,right=16]`,
        'elk.nodeSize.constraints': 'MINIMUM_SIZE',
        'elk.nodeSize.minimum': `(${size.width},${HEIGHTS.header})`,
        'elk.spacing.nodeNode': '26',
        'elk.spacing.edgeNode': '16',
        'elk.spacing.edgeEdge': '14',
        'elk.spacing.nodeSelfLoop': '22',
        'elk.layered.spacing.nodeNodeBetweenLayers': '22',
        'elk.layered.spacing.edgeNodeBetweenLayers': '12',
        'elk.layered.cycleBreaking.strategy': 'DEPTH_FIRST',
        'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
      },
    };
  };
  const root = nodeOf(scene, outer);
  return {
    ...root,
    layoutOptions: { ...root.layoutOptions, 'elk.json.shapeCoords': 'ROOT', 'elk.json.edgeCoords': 'ROOT' },
  };
}

/** ELK gives every node and label a position, though its types have those as optional. */
function placed(scene: Box, graph: ElkNode): Layout {
  const layout: Layout = { width: graph.width ?? 0, height: graph.height ?? 0, boxes: [], edges: [] };
  const visit = (box: Box, node: ElkNode): void => {
    if (box !== scene) layout.boxes.push({ ...box, at: node as Rect });
    for (const [index, edge] of box.edges.entries()) {
      const { sections = [], labels = [] } = node.edges?.[index] ?? {};
      const points = sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [
        startPoint,
        ...bendPoints,
        endPoint,
      ]);
      layout.edges.push({ ...edge, points, labelAt: labels[0] as Rect | undefined });
    }
    for (const [index, child] of box.boxes.entries()) visit(child, node.children?.[index] as ElkNode);
  };
  visit(scene, graph);
  return layout;
}
