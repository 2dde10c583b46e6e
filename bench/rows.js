import { BASELINE } from './harness/setup.js';

/** By the name of their file in toolkits/. A floor is not a peer: it shows what the layer under agentchart costs. */
export const TOOLKITS = {
  agentchart: { title: 'agentchart', imports: ['agentchart'] },
  ...(BASELINE && { baseline: { title: `agentchart ${BASELINE.version}, baseline`, imports: ['agentchart'] } }),
  adk: { title: 'ADK', isPeer: true, imports: ['@google/adk'] },
  'adk-deprecated': { title: 'ADK, workflow agents', isPeer: true },
  ai: { title: 'AI SDK', isPeer: true, imports: ['ai'] },
  langchain: { title: 'LangChain', isPeer: true, imports: ['langchain'] },
  openai: { title: 'OpenAI Agents', isPeer: true, imports: ['@openai/agents'] },
  mastra: { title: 'Mastra', isPeer: true, imports: ['@mastra/core/agent', '@mastra/core/tools'] },
  xstate: { title: 'Bare XState', imports: ['xstate'] },
  genai: { title: 'Bare Gemini SDK' },
};

const OURS = BASELINE ? ['agentchart', 'baseline'] : ['agentchart'];
const ALL = [...OURS, 'adk', 'ai', 'langchain', 'openai', 'mastra'];
const WORKFLOWS = [...ALL, 'adk-deprecated'];
const GEMINI = { gemini: true, toolkits: [...OURS, 'adk', 'ai', 'genai'] };
const ALONE = { toolkits: OURS, file: 'agentchart-alone' };
/** These never call the script's model, and check their own results. */
const OFFSTAGE = { ...ALONE, modelCalls: 0 };
const TEAM = { target: 2, toolkits: [...ALL, 'xstate'] };
const TOOL_TURN = { tools: 1, steps: 1 };

const count = (size) => size.toLocaleString('en');
const row = (id, title, work) => ({ id, title, task: 'chat', toolkits: ALL, ...work });
const core = (id, title, target, work) => [row(id, title, { target, toolkits: [...ALL, 'xstate'], ...work })];

/** A row at each size. Each after the first is also held against the one before it. */
function sized(id, sizes, title, work) {
  return sizes.map((size, index) => {
    const before = sizes[index - 1];
    const growsFrom = before && { id: `${id}-${before}`, by: size / before };
    return row(`${id}-${size}`, title(count(size)), { growsFrom, ...work(size) });
  });
}

function stored(store, name) {
  const on = { store, toolkits: [...OURS, 'langchain'] };
  const synced = row('sqlite-synced', `${name}: tool turn, both syncing every step`, {
    ...on,
    ...TOOL_TURN,
    synced: true,
  });
  const turnOn = (size) => `${name}: turn on ${size} messages`;
  return [
    row(`${store}-tool`, `${name}: tool turn`, { ...on, ...TOOL_TURN, target: store === 'postgres' ? 2 : undefined }),
    ...(store === 'sqlite' ? [synced] : []),
    ...sized(store, [100, 10_000], turnOn, (history) => ({ ...on, history })),
    ...sized(
      `${store}-cold`,
      [100, 10_000],
      (size) => `${turnOn(size)}, nothing cached`,
      (history) => ({ ...on, history, cold: true }),
    ),
  ];
}

function banned(language) {
  const id = `words-${language.toLowerCase()}`;
  const at = (suffix, words, megabytes, growsFrom) =>
    row(id + suffix, `${count(words)} banned words, ${megabytes} MB of ${language}`, {
      ...ALONE,
      task: 'words',
      language,
      words,
      bytes: megabytes * 1e6,
      growsFrom,
    });
  return [at('', 10_000, 1), at('-long', 10_000, 10, { id, by: 10 }), at('-many', 100_000, 1, { id, by: 10 })];
}

/** Each table is a list of groups. The rows of a group share one process for each toolkit. */
export const TABLES = {
  core: [
    core('text', 'Text turn', 2),
    core('tool', 'Tool turn', 2, TOOL_TURN),
    core('pipeline', 'Two-agent finish-after-tool pipeline', 2, {
      task: 'pipeline',
      ...TOOL_TURN,
      toolkits: [...WORKFLOWS, 'xstate'],
    }),
    core('loop-20', '20-step tool loop', 2, { tools: 1, steps: 20 }),
    core('loop-200', '200-step tool loop', 3, { tools: 1, steps: 200, growsFrom: { id: 'loop-20', by: 10 } }),
    // These share their processes. Loading takes most of a first turn's warm-up, which alone would leave the code cold.
    [
      ...core('history', 'A turn on 10,000 messages', 5, { history: 10_000, toolkits: ALL }),
      ...core('first-turn', 'The first turn on 10,000 messages', 2, {
        history: 10_000,
        isFirstTurn: true,
        toolkits: ALL,
      }),
    ],
    core('heap', 'Heap per run in flight, 2,000 at once', 2, { measure: 'heap', tools: 1, atOnce: 2000 }),
    core('import', 'Cold import, zod included', 1.5, { measure: 'import' }),
  ],
  teams: [
    [row('transfer', 'A transfer to a second agent', { task: 'transfer', modelCalls: 2, ...TEAM })],
    [row('delegate', 'An agent as a tool', { task: 'delegate', modelCalls: 3, ...TEAM })],
    [
      row('handler', 'A turn through the HTTP handler', {
        task: 'handler',
        chunks: 10,
        target: 2,
        toolkits: [...OURS, 'ai'],
      }),
    ],
  ],
  streaming: [
    [
      row('first-token', 'Time to first token', { task: 'stream', chunks: 10, measure: 'firstToken' }),
      ...[100, 1000].map((chunks) =>
        row(`chunks-${chunks}`, `Per chunk, reply of ${count(chunks)}`, { task: 'stream', chunks, per: chunks }),
      ),
    ],
  ],
  gemini: [
    [
      row('gemini-tool', 'Tool turn (two requests)', { ...GEMINI, target: 1.5, ...TOOL_TURN }),
      ...sized(
        'gemini-history',
        [100, 1000],
        (size) => `Turn on ${size} messages`,
        (history) => ({ ...GEMINI, history, target: 1.5 }),
      ),
    ],
    [
      row('gemini-first-token', 'Time to first token', {
        ...GEMINI,
        target: 1.5,
        task: 'stream',
        chunks: 10,
        measure: 'firstToken',
      }),
      ...sized(
        'gemini-chunks',
        [100, 1000],
        (size) => `Streamed reply of ${size} chunks`,
        (chunks) => ({ ...GEMINI, task: 'stream', chunks }),
      ),
    ],
  ],
  stores: [stored('sqlite', 'SQLite'), stored('postgres', 'PostgreSQL')],
  width: [
    sized(
      'branches',
      [100, 1000],
      (size) => `${size} parallel branches`,
      (branches) => ({ task: 'branches', branches, toolkits: WORKFLOWS }),
    ),
    sized(
      'tools',
      [200, 2000],
      (size) => `Tool turn with ${size} tools`,
      (tools) => ({ tools, steps: 1 }),
    ),
  ],
  alone: [
    ['English', 'Japanese'].flatMap(banned),
    sized(
      'http',
      [100, 1000],
      (size) => `HTTP: a reply of ${size} chunks`,
      (chunks) => ({ ...ALONE, task: 'http', chunks }),
    ),
    ['sequence', 'parallel'].flatMap((shape) =>
      sized(
        `verify-${shape}`,
        [5, 50],
        (size) => `\`verify\`: ${size} agents in ${shape}`,
        (agents) => ({ ...OFFSTAGE, task: 'proof', agents, inParallel: shape === 'parallel' }),
      ),
    ),
    ['run', 'graph', 'verify'].flatMap((command) =>
      sized(
        `cli-${command}`,
        [5, 50],
        (size) => `\`agentchart ${command}\`: ${size} agents`,
        (agents) => ({ ...OFFSTAGE, toolkits: ['agentchart'], task: 'command', command, agents }),
      ),
    ),
  ],
};

/** The columns of the table that crosses flows with stores. */
export const STORES = { none: 'No store', memory: '`memoryStore()`', sqlite: 'SQLite', postgres: 'PostgreSQL' };

const flowOn = (store, id, size, flow, more) => {
  const title = store === 'none' ? flow : `${flow}, on ${STORES[store]}`;
  return { id, size, title, flow, store, ...more };
};

/** The rows of the growth table. Each is a flow of toolkits/growth-flows.js, or a function of toolkits/agentchart-growth.js. */
export const SHAPES = [
  { id: 'marks', size: 40_000, title: '`blockWords` on N bytes of combining marks' },
  flowOn('none', 'items', 12, 'A fan-out of an agent over N items of 1 kB', { countsRequests: true }),
  flowOn('sqlite', 'staggered', 100, 'N parallel steps that end one by one'),
  flowOn('memory', 'steps', 1000, 'A fan-out of N steps'),
  flowOn('memory', 'keys', 1000, 'A fan-out of N steps that set a key'),
  flowOn('sqlite', 'growingObject', 100, 'N turns that add a field'),
  flowOn('sqlite', 'parked', 5, 'N runs that wait for a manager'),
  flowOn('memory', 'pauses', 30, 'N approvals in one turn'),
  { id: 'untouchedValue', size: 10, title: 'N turns beside an untouched value of 1 MB, on SQLite' },
  { id: 'photos', size: 12, title: 'N idle sessions with a photo of 3 MB, on SQLite' },
  { id: 'paging', size: 2000, title: 'Paging through N sessions' },
  { id: 'savings', size: 1000, title: '`findSavings` on a session of N turns' },
];
