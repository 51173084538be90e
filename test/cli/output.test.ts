import { expect, test } from 'vitest';
import { toJson } from '../../src/values/json.js';
import { printable } from '../../src/cli/terminal.js';

test('every value that a tuple can hold prints as JSON', () => {
  const tuple = {
    big: 2n ** 70n,
    map: new Map([[1n, new Set(['a'])]]),
    at: new Date(0),
    bytes: [Buffer.from('hi'), Uint8Array.of(104, 105)],
    floats: Float64Array.of(1.5, NaN),
  };
  expect(JSON.parse(toJson(tuple))).toEqual({
    big: '1180591620717411303424',
    map: [['1', ['a']]],
    at: '1970-01-01T00:00:00.000Z',
    bytes: ['aGk=', 'aGk='],
    floats: [1.5, 'NaN'],
  });
});

test('escapes reach no terminal, and JSON still reads back as it was', () => {
  const text = 'é\x1b[2J\x9b0m\r\n\u202e😀';
  expect(printable(text)).toBe('é\\u001b[2J\\u009b0m\\u000d\\u000a\\u202e😀');
  expect(JSON.parse(printable(toJson(text)))).toBe(text);
});
