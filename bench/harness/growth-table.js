import { SHAPES, STORES } from '../rows.js';
import { startContender } from './contender.js';
import { databaseFor } from './databases.js';
import { bytes, duration, markdown, times } from './report.js';

/** At ten times the size, no measure may grow by more than this. */
const MOST_GROWTH = 15;
const LIMIT_MS = 120_000;
/** Each measure, with the least value that can be told from noise. A smaller one is taken as that. */
const MEASURES = [
  { key: 'ms', title: 'Time', format: duration, least: 1 },
  { key: 'written', title: 'Bytes written', format: bytes, least: 1 },
  { key: 'memory', title: 'Memory kept', format: bytes, least: 100_000 },
];

/** The N of every flow in the cross. */
const USUAL_SIZE = 20;

/** Calls `work` with a function that measures shapes in one process. That gives nothing if it fails, and adds to `errors`. */
async function measuring(settings, errors, work) {
  const { ask, stop } = await startContender('agentchart', { ...settings, limitMs: LIMIT_MS }, 'agentchart-growth');
  let postgres;

  /** The medians of three runs, or of as many as start within `settings.budgetMs`. */
  async function medians(shape, size) {
    if (shape.store === 'postgres') postgres ??= await databaseFor('postgres');
    const samples = [];
    const end = performance.now() + settings.budgetMs;
    do {
      const database = shape.store === 'postgres' ? postgres : await databaseFor('sqlite', settings.folder);
      samples.push(await ask('growth', { shape, size, database }));
    } while (samples.length < 3 && performance.now() < end);
    const median = (key) => samples.map((sample) => sample[key]).sort((a, b) => a - b)[samples.length >> 1];
    return Object.fromEntries(MEASURES.map(({ key }) => [key, median(key)]));
  }

  /** Runs a shape at its size, after warming up on that, and then at ten times its size. */
  async function measureShape(shape) {
    const name = shape.id ?? `${shape.flow}, ${shape.store}`;
    console.error(`${Math.round(process.uptime())} s: growth of ${name}`);
    try {
      await medians(shape, shape.size);
      const [small, large] = [await medians(shape, shape.size), await medians(shape, 10 * shape.size)];
      const growths = MEASURES.map(({ key, least }) => Math.max(large[key], least) / Math.max(small[key], least));
      return { small, large, growths, isMet: growths.every((growth) => growth <= MOST_GROWTH) };
    } catch (error) {
      errors.push(`growth, ${name}: ${error.message || `over ${LIMIT_MS / 1000} s`}`);
    }
  }

  return work(measureShape, ask).finally(stop);
}

/** Holds agentchart against itself at ten times the size, in time, bytes and memory. */
export async function growthTable(toolkits, settings, shapes = SHAPES) {
  const lines = [];
  const errors = [];
  for (const shape of toolkits.includes('agentchart') ? shapes : []) {
    const measured = await measuring(settings, errors, (measureShape) => measureShape(shape));
    if (!measured) continue;
    const { small, large, growths, isMet } = measured;
    const cells = MEASURES.map(({ key, format }, at) =>
      large[key] ? `${format(small[key])} → ${format(large[key])} (${times(growths[at])})` : '',
    );
    lines.push([shape.title, shape.size.toLocaleString('en'), ...cells, isMet ? 'yes' : '**no**']);
  }
  return { text: markdown(['Shape', 'N', ...MEASURES.map(({ title }) => title), 'Met'], lines), errors };
}

/** Every flow on every store. A cell has the growth of time, bytes and memory. */
export async function crossTable(toolkits, settings) {
  const errors = [];
  const rows = new Map();
  for (const store of toolkits.includes('agentchart') ? Object.keys(STORES) : []) {
    await measuring(settings, errors, async (measureShape, ask) => {
      for (const flow of await ask('flowTitles'))
        rows.set(flow, [...(rows.get(flow) ?? []), await measureShape({ flow, store, size: USUAL_SIZE })]);
    });
  }
  const lines = [];
  for (const [flow, row] of rows) {
    const cells = row.map((cell) =>
      cell ? MEASURES.map(({ key }, at) => (cell.large[key] ? times(cell.growths[at]) : '–')).join(' ') : 'failed',
    );
    lines.push([flow, ...cells, row.every((cell) => cell?.isMet) ? 'yes' : '**no**']);
  }
  return { text: markdown([`Flow, from N = ${USUAL_SIZE}`, ...Object.values(STORES), 'Met'], lines), errors };
}
