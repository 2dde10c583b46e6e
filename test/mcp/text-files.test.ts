import { expect, test } from 'vitest';
import { resultOf } from '../../tools/mcp/result.ts';

test.each(['utf8', 'utf16le'])('a text file in %s with a byte order mark is read as its text', (encoding) => {
  const blob = Buffer.from('\ufeff名前,Größe', encoding).toString('base64');
  const content = [{ type: 'resource', resource: { uri: 'file:///a.csv', mimeType: 'text/csv', blob } }];
  expect(resultOf({ content }, () => {})).toBe('[Resource: file:///a.csv]\n名前,Größe');
});
