import { given } from 'agentchart/testing';
import { expect, test } from 'vitest';
import { door } from './door.ts';

test('the code opens the door', () => {
  expect(given(door).send({ type: 'push', code: 1234 })).toBeIn('open');
});
