import { expect, test } from 'vitest';
import { tupleFromJson } from '../../src/api/json.js';

test.each([
  '"https://example.com/status/1234567890123456789?s=20"',
  '"order 1234567890123456789 was paid"',
  String.raw`"{\"id\": 1234567890123456789}"`,
  '"1234567890123456789"',
  '9007199254740992',
  '1000000000000000000000',
  '0.12345678901234567891',
])('%s is read as it is', (value) => {
  expect(tupleFromJson(`{"x": ${value}}`, ['x'])).toEqual({ x: JSON.parse(value) });
});

test.each(['1234567890123456789', '-9007199254740993', '340282366920938463463374607431768211455'])(
  '%s is refused, as it would be rounded',
  (digits) => {
    expect(() => tupleFromJson(`{"x": [${digits}]}`, ['x'])).toThrow(`holds ${digits}, which JavaScript`);
  },
);
