import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { billTable } from './bill/table.js';
import { stopDatabases } from './harness/databases.js';
import { endingsTable } from './harness/endings-table.js';
import { crossTable, growthTable } from './harness/growth-table.js';
import { FULL, measure, QUICK } from './harness/measure.js';
import { environment, tableOf, writeSection } from './harness/report.js';
import { installPeers, snapshot } from './harness/setup.js';
import { SHAPES, TABLES, TOOLKITS } from './rows.js';

const HELP = `Usage: npm run bench -- [table or row ...] [options]

  --only a,b   Only these toolkits: ${Object.keys(TOOLKITS).join(', ')}
  --quick      A short warm-up and few samples: a check that it runs, not a measurement
  --passes n   Measure a row with a target in n sets of processes, not ${FULL.passes}
  --write      Put the tables into docs/performance.md
  --profile    Leave <toolkit>.cpuprofile of the last row in this folder
  --dist path  Measure this build instead of dist/

  BENCH_BASELINE=path adds the built agentchart package in that folder, as the toolkit "baseline"

${Object.entries(TABLES)
  .map(([table, groups]) => `  ${table}: ${groups.flat().map((row) => row.id)}`.replaceAll(',', ' '))
  .join('\n')}
  growth: ${SHAPES.map(({ id }) => id).join(' ')}
  cross
  endings
  bill`;

/** The tables that are not races between toolkits, and have a runner of their own. */
const OTHER_TABLES = { growth: growthTable, cross: crossTable, endings: endingsTable, bill: billTable };

const isTable = (name) => Object.hasOwn(OTHER_TABLES, name) || Object.hasOwn(TABLES, name);
const flag = { type: 'boolean' };
const text = { type: 'string' };
const OPTIONS = { only: text, passes: text, dist: text, quick: flag, write: flag, profile: flag, help: flag };

/** The chosen tables, each as its groups of rows, each row with the chosen toolkits. */
function choose(names, only) {
  const all = [...Object.values(TABLES).flat(2), ...SHAPES];
  const unknown = [
    ...names.filter((name) => !isTable(name) && !all.some((row) => row.id === name)),
    ...only.filter((name) => !Object.hasOwn(TOOLKITS, name)),
  ];
  if (unknown.length) throw new Error(`Unknown: ${unknown.join(', ')}\n\n${HELP}`);
  const chosenOf = (table, rows) =>
    rows
      .filter((row) => !names.length || names.includes(table) || names.includes(row.id))
      .map((row) => ({ ...row, toolkits: row.toolkits.filter((name) => only.includes(name)) }))
      .filter((row) => row.toolkits.length);
  return Object.entries(TABLES)
    .map(([table, groups]) => [table, groups.map((rows) => chosenOf(table, rows)).filter((rows) => rows.length)])
    .filter(([, groups]) => groups.length);
}

async function timedTable(groups, settings) {
  const results = [];
  for (const rows of groups) {
    console.error(`${Math.round(process.uptime())} s: ${rows.map((row) => row.id).join(', ')}`);
    results.push(...(await measure(rows, settings)));
  }
  const errors = results.flatMap(({ row, cells }) =>
    Object.entries(cells).flatMap(([name, { error }]) => (error ? `${row.id}, ${name}: ${error}` : [])),
  );
  return { text: tableOf(results), errors };
}

async function main() {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  const { only, passes, dist, quick, write, profile, help } = values;
  if (help) return console.log(HELP);
  const toolkits = only?.split(',') ?? Object.keys(TOOLKITS);
  const tables = choose(positionals, toolkits);
  if (write && (quick || only || passes || profile || positionals.some((name) => !isTable(name))))
    throw new Error('--write takes whole tables, measured in full: no rows, --only, --passes, --quick or --profile.');
  if (passes && !/^[1-9]\d*$/.test(passes)) throw new Error('--passes takes a whole number from 1.');
  installPeers();
  const settings = { ...(quick ? QUICK : FULL), profile, folder: snapshot(dist && resolve(dist)) };
  if (passes) settings.passes = Number(passes);
  console.log(environment());
  if (quick) console.log('\nQuick mode: the toolkits are not warm, so these figures are not comparable.');

  function show(table, { text, errors }) {
    console.log(`\n## ${table}\n\n${text}\n`);
    if (errors.length) {
      console.error(errors.join('\n\n'));
      process.exitCode = 1;
    } else if (write) {
      writeSection(table, text);
      writeSection('environment', environment());
    }
  }
  for (const [table, groups] of tables) show(table, await timedTable(groups, settings));
  const shapes = SHAPES.filter(({ id }) => positionals.includes(id));
  if (shapes.length) show('growth', await growthTable(toolkits, settings, shapes));
  for (const [table, run] of Object.entries(OTHER_TABLES))
    if (!positionals.length || positionals.includes(table)) show(table, await run(toolkits, settings));
  console.error(`Done in ${Math.round(process.uptime())} s.`);
}

try {
  await main();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await stopDatabases();
}
