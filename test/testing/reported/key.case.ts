import { given } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { door } from './door.ts';

test('the key opens the door', () => {
  expect(given(door).send({ type: 'push', key: true })).toBeIn('open');
});
