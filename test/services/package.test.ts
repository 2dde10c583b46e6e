import { execFile, spawnSync } from 'node:child_process';
import { cpSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { geminiServer } from '../gemini/server.ts';
import { tutorialSteps } from '../tutorial-steps.ts';

const scratch = mkdtempSync(join(tmpdir(), 'agentchart-package-'));
const env = { ...process.env, GEMINI_API_KEY: '', GOOGLE_API_KEY: '', ANTHROPIC_API_KEY: '', OPENAI_API_KEY: '' };
const LONG = 300_000;
let tarball: string;

async function exec(cwd, command, args, more = {}) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env: { ...env, ...more } }).catch((error) => {
    throw new Error(`${command} ${args.join(' ')}\n${error.stdout}${error.stderr}`);
  });
  return stdout;
}

/** A project outside the checkout, with the examples and these packages. */
async function project(name, packages) {
  const folder = join(scratch, name);
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  cpSync('examples', join(folder, 'examples'), { recursive: true, filter: (path) => !path.includes('temporal') });
  await exec(folder, 'npm', ['install', '--prefer-offline', ...packages]);
  return folder;
}

const tsx = (folder, file, more) =>
  exec(folder, process.execPath, [resolve('node_modules/tsx/dist/cli.mjs'), file], more);
const evaluate = (folder, code) => exec(folder, process.execPath, ['--input-type=module', '-e', code]);
const locked = (name) => `${name}@${JSON.parse(readFileSync(`node_modules/${name}/package.json`, 'utf8')).version}`;

beforeAll(async () => {
  await exec('.', 'npm', ['pack', '--pack-destination', scratch]);
  tarball = join(scratch, readdirSync(scratch)[0]);
}, LONG);
afterAll(() => rmSync(scratch, { recursive: true }));

test(
  'the package is clean under publint and attw',
  async () => {
    expect(await exec('.', 'npx', ['publint', 'run', tarball, '--strict'])).toContain('All good');
    expect(await exec('.', 'npx', ['attw', tarball, '--profile', 'esm-only'])).not.toMatch(/Internal resolution error/);
  },
  LONG,
);

describe('installed alone', () => {
  let folder: string;
  beforeAll(async () => {
    folder = await project('alone', [tarball]);
  }, LONG);

  test('it takes under 55 MB with its dependencies, even counted in disk blocks of 4 KiB', () => {
    const entries = readdirSync(join(folder, 'node_modules'), { recursive: true, withFileTypes: true });
    const blocks = entries.map(({ parentPath, name }) => Math.ceil(lstatSync(join(parentPath, name)).size / 4096));
    expect(blocks.reduce((sum, count) => sum + count) * 4096).toBeLessThan(55e6);
  });

  test('it runs the three founding flows through the real SDK', async () => {
    const server = await geminiServer([
      'Moved to Friday.',
      { calls: [{ name: 'send_mail', args: { to: 'team@example.com' } }] },
      { calls: [{ name: 'call_a_person' }] },
    ]);
    const output = await tsx(folder, 'examples/start.ts', {
      GEMINI_API_KEY: 'dummy',
      GOOGLE_GEMINI_BASE_URL: server.options.baseUrl,
    });
    await server.close();
    expect(output).toContain('Running on Gemini.');
    expect(output.match(/^\w+; model calls made: \d/gm)).toEqual([
      'blocked; model calls made: 0',
      'finished; model calls made: 2',
      'finished; model calls made: 1',
    ]);
    expect([server.requests.length, server.refusals]).toEqual([3, []]);
  });

  test(
    'the commands of the tutorial print what it shows',
    () => {
      const cwd = join(folder, 'tutorial');
      mkdirSync(cwd);
      writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
      for (const { command, output } of tutorialSteps(cwd))
        expect(spawnSync(command, { cwd, env, shell: true, encoding: 'utf8' }).stdout).toMatch(output);
    },
    LONG,
  );

  test('its command runs, draws and verifies a TypeScript module', async () => {
    const command = (...args) => exec(folder, 'npx', ['agentchart', ...args]);
    expect(await command('run', 'examples/finish-after-tool.ts', 'Mail the team')).toBe('The mail is sent.\n');
    expect(await command('graph', 'examples/support-desk.ts')).toContain('stateDiagram-v2');
    expect(JSON.parse(await command('verify', 'examples/support-desk.ts', '--json')).ok).toBe(true);
  });

  test.each([
    ['@modelcontextprotocol/client', "import('agentchart/mcp').then(({ mcpTools }) => mcpTools({ command: 'node' }))"],
    ['@opentelemetry/api', "import('agentchart/otel')"],
    ['@statelyai/inspect', "import('agentchart/inspect').then(({ serveInspector }) => serveInspector())"],
    [
      '@temporalio/client',
      "import('agentchart/temporal').then(({ temporalRunner }) => temporalRunner({}, { workflow: 'w', taskQueue: 'q' }).run('Hi'))",
    ],
    ['vitest', "import('agentchart/vitest')"],
  ])('a subpath that lacks %s says to install it', async (peer, use) => {
    const output = await evaluate(folder, `await ${use}.catch((error) => console.log(error.code, error.message))`);
    expect(output).toMatch(new RegExp(`^missing_dependency .*install.* ${peer}`));
  });

  test('its declarations compile strictly with no optional peer', async () => {
    const subpaths = ['', '/testing', '/inspect', '/sqlite', '/postgres', '/http', '/mcp', '/ai-sdk'];
    writeFileSync(
      join(folder, 'all.ts'),
      subpaths.map((path, index) => `export * as _${index} from 'agentchart${path}';`).join('\n'),
    );
    // What a program exports has to have a type that can be named through the package's exports.
    writeFileSync(
      join(folder, 'exported.ts'),
      `import { agent, blockWords, gemini, rule, tool } from 'agentchart';
       export const ping = tool({ name: 'ping', description: '', execute() {} });
       export const rules = [rule({ name: 'never', when: () => false }), blockWords(['Paris'])];
       export const helper = agent({ name: 'helper', model: gemini('m'), tools: [ping], beforeTool: rules });`,
    );
    const options = [
      '--noEmit',
      '--declaration',
      '--strict',
      '--module',
      'nodenext',
      '--types',
      'node',
      '--typeRoots',
      resolve('node_modules/@types'),
    ];
    expect(
      await exec(folder, process.execPath, [
        resolve('node_modules/typescript/bin/tsc'),
        ...options,
        '--allowImportingTsExtensions',
        'all.ts',
        'exported.ts',
        'examples/support-desk.ts',
        'examples/order.ts',
      ]),
    ).toBe('');
  });
});

test(
  'with their libraries, the integrations run from the package',
  async () => {
    const source = ['http', 'mcp', 'otel', 'providers']
      .map((name) => readFileSync(`examples/${name}.ts`, 'utf8'))
      .join();
    const imported = source.match(/@(ag-ui|ai-sdk|hono|modelcontextprotocol|opentelemetry)\/[\w-]+/g);
    const folder = await project('full', [
      tarball,
      ...[...new Set([...imported, '@modelcontextprotocol/client', '@opentelemetry/api', 'libsql', 'vitest'])].map(
        locked,
      ),
    ]);
    expect(await tsx(folder, 'examples/providers.ts')).toContain('I rolled the die.');
    expect(await tsx(folder, 'examples/http.ts')).toContain('Order A-17 is refunded.');
    expect(await tsx(folder, 'examples/mcp.ts')).toContain('Buy milk.');
    expect(await tsx(folder, 'examples/otel.ts')).toContain('execute_tool call_a_person');
    writeFileSync(
      join(folder, 'flow.test.ts'),
      `import { createRunner } from 'agentchart';
     import { sqliteStore } from 'agentchart/sqlite';
     import 'agentchart/vitest';
     import Database from 'libsql';
     import { expect, test } from 'vitest';
     import flow from './examples/finish-after-tool.ts';
     test('flow', async () => {
       expect(await createRunner(flow, { store: sqliteStore(new Database(':memory:')) }).run('Hi')).toHaveVisited('mailer.finished');
     });`,
    );
    expect(await exec(folder, 'npx', ['vitest', 'run'], { NO_COLOR: '1' })).toContain('1 passed');
  },
  LONG,
);

test(
  'it installs from a git URL',
  async () => {
    const folder = await project('git', [`git+${pathToFileURL(resolve('.'))}`]);
    expect(await tsx(folder, 'examples/start.ts')).toContain('The mail is sent.');
  },
  LONG,
);
