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

/** The size of every flow in the cross: more than most turns or chats have of anything. */
const USUAL_SIZE = 20;

const start = (settings) => startContender('agentchart', { ...settings, limitMs: LIMIT_MS }, 'agentchart-growth');

/** Runs a shape at its size, after warming up on that, and then at ten times its size. Each is the median of some runs. */
async function measureShape(shape, settings) {
  const { ask, stop } = await start(settings);
  const server = shape.store === 'postgres' && (await databaseFor('postgres'));
  async function medians(size) {
    const samples = [];
    while (samples.length < Math.min(3, settings.passes))
      samples.push(
        await ask('growth', { shape, size, database: server || (await databaseFor('sqlite', settings.folder)) }),
      );
    const median = (key) => samples.map((sample) => sample[key]).sort((a, b) => a - b)[samples.length >> 1];
    return Object.fromEntries(MEASURES.map(({ key }) => [key, median(key)]));
  }
  try {
    await medians(shape.size);
    const [small, large] = [await medians(shape.size), await medians(10 * shape.size)];
    const growths = MEASURES.map(({ key, least }) => Math.max(large[key], least) / Math.max(small[key], least));
    return { small, large, growths, isMet: growths.every((growth) => growth <= MOST_GROWTH) };
  } finally {
    await stop();
  }
}

/** Measures a shape. If that fails, it adds to `errors` and gives nothing. */
function tryShape(shape, settings, errors) {
  const name = shape.id ?? `${shape.flow}, ${shape.store}`;
  console.error(`${Math.round(process.uptime())} s: growth of ${name}`);
  return measureShape(shape, settings).catch((error) => {
    errors.push(`growth, ${name}: ${error.message || `over ${LIMIT_MS / 1000} s`}`);
  });
}

/** Holds agentchart against itself at ten times the size, in time, bytes and memory. */
export async function growthTable(toolkits, settings, shapes = SHAPES) {
  const lines = [];
  const errors = [];
  for (const shape of toolkits.includes('agentchart') ? shapes : []) {
    const measured = await tryShape(shape, settings, errors);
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
  const { ask, stop } = await start(settings);
  const flows = await ask('flowTitles').finally(stop);
  const lines = [];
  const errors = [];
  for (const flow of toolkits.includes('agentchart') ? flows : []) {
    const row = [];
    for (const store of Object.keys(STORES))
      row.push(await tryShape({ flow, store, size: USUAL_SIZE }, settings, errors));
    const cells = row.map((cell) =>
      cell ? MEASURES.map(({ key }, at) => (cell.large[key] ? times(cell.growths[at]) : '–')).join(' ') : 'failed',
    );
    lines.push([flow, ...cells, row.every((cell) => cell?.isMet) ? 'yes' : '**no**']);
  }
  return { text: markdown([`Flow, from N = ${USUAL_SIZE}`, ...Object.values(STORES), 'Met'], lines), errors };
}
