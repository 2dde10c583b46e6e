import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import pg from 'pg';
import { freePort } from './free-port.ts';

function findPrograms() {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [...process.env.PATH.split(delimiter), ...versions.map((version) => join(debian, version, 'bin'))];
  const found = folders.find((folder) => ['initdb', 'postgres'].every((name) => existsSync(join(folder, name))));
  if (found) return found;
  throw new Error(
    'These tests need the PostgreSQL server programs. Run `apt-get install postgresql`, or ' +
      '`micromamba create -p DIR -c conda-forge postgresql` and put DIR/bin on PATH.',
  );
}

/** Starts a throwaway PostgreSQL on loopback. `createDatabase` gives the URL of a new, empty database. */
export async function startPostgres() {
  const programs = findPrograms();
  const folder = mkdtempSync(join(tmpdir(), 'agentchart-postgres-'));
  const options = { cwd: folder };
  // PostgreSQL refuses to run as root.
  if (process.getuid?.() === 0) {
    [options.uid, options.gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
    chownSync(folder, options.uid, options.gid);
  }
  const password = randomUUID();
  writeFileSync(join(folder, 'password'), password);
  const settings = '-D data -U test -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync';
  execFileSync(join(programs, 'initdb'), settings.split(' '), options);

  const port = await freePort();
  const server = spawn(join(programs, 'postgres'), ['-D', 'data', '-h', '127.0.0.1', '-p', `${port}`, '-k', ''], {
    ...options,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(server, 'exit').finally(() => rmSync(folder, { recursive: true }));
  await new Promise((resolve, reject) => {
    let log = '';
    server.stderr.on('data', (chunk) => {
      log += chunk;
      if (log.includes('ready to accept connections')) resolve();
    });
    exited.then(() => reject(new Error(`PostgreSQL did not start:\n${log}`)), reject);
  });

  const urlOf = (database) => `postgres://test:${password}@127.0.0.1:${port}/${database}`;
  const admin = new pg.Pool({ connectionString: urlOf('postgres') });
  let databases = 0;
  return {
    async createDatabase() {
      const name = `test_${++databases}`;
      await admin.query(`CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async stop() {
      await admin.end();
      // A pool's `end` resolves before its connections close. SIGTERM waits for them; SIGINT would send each an error.
      server.kill('SIGTERM');
      await exited;
    },
  };
}
