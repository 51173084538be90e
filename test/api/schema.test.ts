import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bolt, flow, iterableSpout, topology, windowedBolt } from 'natstorm';
import { jsonLines } from 'natstorm/files';
import { testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { messageDecoder } from '../../src/connectors/nats/decoding.js';
import { numbers } from '../support/local-rig.js';

const Order = z.object({ id: z.number(), at: z.coerce.date(), buyer: z.object({ name: z.string() }) });
const good = { id: 1, at: '2020-01-01T00:00:00Z', buyer: { name: 'ada' }, extra: true };
const bad = { id: 2, at: '2020-01-01T00:00:00Z', buyer: { name: 7 } };
const parsed = { id: 1, at: new Date(good.at), buyer: { name: 'ada' } };
const ignore = bolt({ execute() {} });

function file() {
  const path = join(mkdtempSync(join(tmpdir(), 'natstorm-schema-')), 'orders.jsonl');
  writeFileSync(path, [bad, good].map((order) => `${JSON.stringify(order)}\n`).join(''));
  return path;
}

async function read(job, options = {}) {
  const out = [];
  const run = await testTopology(job, { bolts: { out }, ...options });
  await run.end();
  const errors = (await run.deadLetters()).map(({ error }) => error);
  await run.stop();
  return { out, errors };
}

const copying = (source, options?) =>
  flow('copy', (f) =>
    f
      .from('orders', source, options)
      .map((order) => order)
      .to('out', ignore),
  );

test.each([
  [
    'jsonLines',
    () => [copying(jsonLines(file(), { schema: Order }))],
    /^line 1 of ".*orders.jsonl" does not fit its schema: buyer.name: /,
  ],
  [
    'iterableSpout',
    () => [copying(iterableSpout({ open: () => [bad, good], schema: Order }))],
    /^the record does not fit its schema: buyer.name: /,
  ],
  ['any source of a flow', () => [copying(jsonLines(file()), { schema: Order })], /buyer.name: /],
  [
    "a test's list",
    () => [copying(jsonLines('none', { schema: Order })), { spouts: { orders: [bad, good] } }],
    /buyer.name: /,
  ],
])(
  '%s gives what its schema makes of a record, or a dead letter that names the member',
  async (_, make, error) => {
    expect(await read(...make())).toEqual({ out: [parsed], errors: [expect.stringMatching(error)] });
  },
);

test('the NATS sources check each message', () => {
  const decode = (record) =>
    messageDecoder('jetStreamSpout', { schema: Order })({ text: () => JSON.stringify(record) });
  expect(decode(good)).toEqual(parsed);
  expect(() => decode(bad)).toThrow(/^it does not fit its schema: buyer.name: /);
});

test('a field that parse leaves out reaches the schema as undefined', () => {
  const schema = z.object({ id: z.number(), note: z.unknown() });
  const decode = messageDecoder('jetStreamSpout', {
    fields: ['id', 'note'],
    parse: () => ({ id: 1 }),
    schema,
  });
  expect(decode({})).toStrictEqual({ id: 1, note: undefined });
});

test('bolts can group, key and time the tuples of a source that declares no fields', async () => {
  const count = windowedBolt({
    window: { length: '1d' },
    key: 'id',
    time: { field: 'at' },
    fields: ['tuples'],
    execute: ({ tuples }, out) => out.emit({ tuples }),
  });
  const job = topology('count', (t) => {
    const orders = t.spout('orders', jsonLines(file(), { schema: Order }), { time: { field: 'at' } });
    t.bolt('out', ignore, {
      inputs: [t.bolt('count', count, { inputs: [orders.byFields('id')] }).shuffle()],
    });
  });
  expect((await read(job)).out).toEqual([{ tuples: [parsed] }]);
});

test('something other than a schema is refused', () => {
  expect(() => jsonLines('x', { schema: {} })).toThrow('the schema of jsonLines is not a Standard Schema');
  return expect(read(copying(numbers(1), { schema: z.any().transform(() => 1) }))).rejects.toThrow(
    'other than an object',
  );
});
