import { expect, test } from 'vitest';
import * as z from 'zod';
import { answerOf, detailsOf } from '../../cli/answer.ts';

const asking = (schema) => ({ id: 'w', agent: 'a', kind: 'input', question: '?', schema: z.toJSONSchema(schema) });

test.each([
  [z.enum(['s', 'S']), 'S', 'S'],
  [z.enum(['red', 'green']), ' Ｒed ', 'red'],
  [z.literal(['1', 2]), '1', '1'],
  [z.literal(['all', 2]), 'ALL', 'all'],
  [z.xor([z.literal('10'), z.literal('20')]), '10', '10'],
  [z.boolean().nullable(), 'y', true],
  [z.string(), '42', '42'],
  [z.number(), '４２', 42],
])('a typed line is read as the value that the question offers (%#)', (schema, typed, value) => {
  expect(answerOf(asking(schema), typed)).toEqual({ value });
});

test('the choices of a union are listed with the question', () => {
  expect(detailsOf(asking(z.union([z.enum(['a', 'b']), z.boolean()]).nullable()))).toBe('(a, b, yes, no)');
});
