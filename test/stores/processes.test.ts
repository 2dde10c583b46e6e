import { test } from 'vitest';
import { processBehaviour, survivesKills } from './processes.ts';
import { sqliteDatabase } from './sqlite-database.ts';

processBehaviour(sqliteDatabase);

test('kills lose no acknowledged turn and repeat no effect', () => survivesKills(sqliteDatabase, 6, 1));
