import { sqliteStore } from 'agentchart/sqlite';
import Database from 'libsql';
import { onTestFinished } from 'vitest';
import { temporaryFile } from './temporary-file.ts';

/** A SQLite file for one test. */
export function sqliteDatabase() {
  const location = temporaryFile();
  const db = new Database(location);
  onTestFinished(() => void db.close());
  return { location, db, store: sqliteStore(db) };
}
