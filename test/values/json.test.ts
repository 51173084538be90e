import { expect, test } from 'vitest';
import { checkDigitsKept, toJson, tupleFromJson } from '../../src/values/json.js';

test.each([
  '"https://example.com/status/1234567890123456789?s=20"',
  '"order 1234567890123456789 was paid"',
  String.raw`"{\"id\": 1234567890123456789}"`,
  '"1234567890123456789"',
  '9007199254740992',
  '1000000000000000000000',
  '0.12345678901234567891',
  '9007199254740992.0',
  '1.7976931348623157e308',
  '0e999',
  '"1e999]"',
  String.raw`"\ud83d\ude00 \\ud83d"`,
])('%s is read as it is', (value) => {
  expect(tupleFromJson(`{"x": ${value}}`, ['x'])).toEqual({ x: JSON.parse(value) });
});

test.each([
  '1234567890123456789',
  '-9007199254740993',
  '340282366920938463463374607431768211455',
  '9007199254740993.0',
  '12345678901234567.89',
  '1e309',
  '-1E+400',
  '1e-400',
])('%s is refused, as it would be rounded', (digits) => {
  expect(() => tupleFromJson(`{"x": [${digits}]}`, ['x'])).toThrow(`holds ${digits}, which JavaScript`);
});

test.each([String.raw`"a\ud83d"`, String.raw`{"\uDE00": 1}`])('%s is refused, as it is not text', (value) => {
  expect(() => tupleFromJson(`{"x": ${value}}`, ['x'])).toThrow('half of a surrogate pair');
});

test('what would change does not matter in a key that is left out', () => {
  expect(tupleFromJson(String.raw`{"x": 1, "y": [1e999, "\ud83d"]}`, ['x'])).toEqual({ x: 1 });
});

test('bytes that were parsed from a message are not taken for numbers that were rounded', () => {
  const text = '{"left out": 1e-400}';
  expect(() => checkDigitsKept(text, { raw: [0] })).toThrow('holds 1e-400');
  expect(() => checkDigitsKept(text, { raw: Buffer.of(0) })).not.toThrow();
  expect(() => checkDigitsKept(text, { raw: Buffer.of(0), id: 2 ** 60 })).not.toThrow();
});

test('what JSON lacks is written as a string or an array, never as null', () => {
  const values = [NaN, -Infinity, 2n ** 64n, new Date(NaN), new Date(0), Buffer.of(1), new Map([[1, 2]])];
  expect(toJson(values)).toBe(
    '["NaN","-Infinity","18446744073709551616","Invalid Date","1970-01-01T00:00:00.000Z","AQ==",[[1,2]]]',
  );
});
