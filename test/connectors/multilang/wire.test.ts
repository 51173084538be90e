import fc from 'fast-check';
import { expect, it } from 'vitest';
import { encodeMessage, MessageReader } from '../../../src/connectors/multilang/wire.js';

const readAll = (...chunks: string[]) => {
  const reader = new MessageReader();
  return chunks.flatMap((chunk) => [...reader.read(chunk)]);
};

it('reads back what it writes, wherever the pipe cuts it', () => {
  const big = fc.bigInt({ min: 2n ** 53n, max: 2n ** 64n }).chain((n) => fc.constantFrom(n, -n));
  const value = fc.oneof(
    big,
    fc.integer(),
    fc.double({ min: 1e-9, max: 1e9, noNaN: true }),
    fc.string(),
    fc.constantFrom('\nend\n', '"12345678901234567890'),
  );
  const property = fc.property(fc.array(value), fc.nat(200), (tuple, cut) => {
    const text = encodeMessage({ tuple }).repeat(2);
    expect(readAll(text.slice(0, cut), text.slice(cut))).toEqual([{ tuple }, { tuple }]);
  });
  fc.assert(property, { seed: 1 });
});

it('takes CRLF, blank lines and JSON over several lines', () => {
  expect(readAll('\r\n{\r\n "pid": 1\r\n}\r\nend\r\n')).toEqual([{ pid: 1 }]);
});

it.each(['hello\n', '{"a": }\nend\n', 'end\n'])('refuses %j', (text) => {
  expect(() => readAll(text)).toThrow('not a multilang message');
});

it('refuses a message with no end', () => {
  expect(() => readAll('{', 'x'.repeat(17 * 1024 * 1024))).toThrow('sent a message of over');
});

it('keeps as text a string that looks like the mark of a BigInt', () => {
  const message = { tuple: ['\0bigint:12', '\0bigint:x', 2n ** 63n] };
  expect([...new MessageReader().read(encodeMessage(message))]).toEqual([message]);
});
