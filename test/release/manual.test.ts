// The spouts and bolts of 0.1.0's manual, on today's test kit. See README.md.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { topology } from 'natstorm';
import { testBolt, testTopology } from 'natstorm/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { project } from '../bundle/project.js';
import paymentAlerts from './0.1.0/examples/payment-alerts/topology.js';
import rollingTop from './0.1.0/examples/rolling-top/topology.js';
import { words } from './0.1.0/manual/concepts.js';
import copy from './0.1.0/manual/files.js';
import { enrich } from './0.1.0/manual/monitoring.js';
import * as stuck from './0.1.0/manual/sdk-stuck.js';
import parse, { loaded, numbers, orders, save, sums } from './0.1.0/manual/sdk.js';
import { unseen } from './0.1.0/manual/state.js';
import { clickstream, shipping } from './0.1.0/manual/windows.js';

const EXAMPLES = 'test/release/0.1.0/examples';

const jsonLines = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

function printed(method = 'log') {
  const lines = [];
  const spy = vi.spyOn(console, method).mockImplementation((...parts) => lines.push(parts.join(' ')));
  onTestFinished(() => spy.mockRestore());
  return lines;
}

async function completed(definition, options?) {
  const run = await testTopology(definition, options);
  await run.end();
  expect(await run.deadLetters()).toEqual([]);
  return run;
}

test('concepts: four tasks on two executors count words', async () => {
  const run = await completed(words, { args: { input: 'a.txt' }, folder: project({ 'a.txt': 'to be to' }) });
  expect(
    run
      .output('count')
      .map(({ word, count }) => `${word} ${count}`)
      .sort(),
  ).toEqual(['be 1', 'to 2']);
});

test('SDK: a spout feeds a bolt that holds its tuples', async () => {
  const run = await completed(
    topology('sums', (t) => {
      t.bolt('sums', sums, { inputs: [t.spout('numbers', numbers, { parallelism: 2 }).shuffle()] });
    }),
  );
  expect(run.output('sums').reduce((total, { sum }) => total + sum, 0)).toBe((999 * 1000) / 2);
});

test.each([
  ['batchSink', save, () => loaded],
  ['commit hook', stuck.save, () => [...stuck.stored.values()]],
])('SDK: an iterableSpout feeds a %s', async (_, sink, written) => {
  await completed(
    topology('orders', (t) => void t.bolt('save', sink, { inputs: [t.spout('orders', orders).shuffle()] })),
  );
  expect(written()).toEqual([1, 2, 3].map((id) => ({ id, total: id * 10 })));
});

test('SDK: named streams reach named inputs', async () => {
  const [good, bad] = [printed(), printed('error')];
  await completed(parse, { args: { input: 'a.txt' }, folder: project({ 'a.txt': '1\nx\n2\n' }) });
  expect({ good, bad }).toEqual({ good: ['1', '2'], bad: ['x'] });
});

test('state: a store with a ttl keeps its entries meanwhile', async () => {
  const run = await testBolt(unseen);
  await run.send([{ word: 'to' }, { word: 'to' }]);
  await run.advance('1m');
  await run.send({ word: 'to' });
  expect(run.output()).toEqual([{ word: 'to' }]);
});

test('windows: lists, aggregates and timers in event time', async () => {
  const clicks = jsonLines({ page: 'a', at: 1000 }, { page: 'a', at: 12_000 });
  const run = await completed(clickstream, { folder: project({ 'clicks.jsonl': clicks }) });
  const counts = (component) => run.output(component).map(({ end, clicks }) => `${end / 1000}:${clicks}`);
  expect(counts('totals')).toEqual(['10:1', '20:2', '30:2', '40:2', '50:2', '60:2', '70:1']);
  expect(counts('uses')).toEqual(['60:2', '120:2', '180:2', '240:2', '300:2']);
  expect(run.output('silence')).toEqual([{ page: 'a' }]);
});

test('windows: a left join', async () => {
  const folder = project({
    'orders.jsonl': jsonLines({ id: 'a', at: 1000 }, { id: 'b', at: 2000 }),
    'shipments.jsonl': jsonLines({ order: 'b', at: 3000 }),
  });
  const rows = (await completed(shipping, { folder })).output('shipped');
  expect(rows.map(({ id, shipped }) => `${id} ${shipped}`).sort()).toEqual(['a false', 'b true']);
});

test('files: a glob is copied', async () => {
  const [first, second] = [jsonLines({ id: 'a', cents: 1 }), jsonLines({ id: 'b', cents: 2 })];
  const folder = project({ 'in/2.jsonl': first, 'in/10.jsonl': second });
  await completed(copy, { folder });
  expect(readFileSync(join(folder, 'out.jsonl'), 'utf8')).toBe(first + second);
});

test("monitoring: a bolt's own metrics", async () => {
  const run = await testBolt(enrich);
  await run.send([
    { customer: 'ada', items: ['a'] },
    { customer: 'bob', items: ['a', 'b'] },
  ]);
  expect(run.metrics()).toEqual({ cache_misses: 1, order_items: { count: 2, sum: 3 } });
});

test('the example rolling-top', async () => {
  const lines = printed();
  await completed(rollingTop, {
    args: { input: 'posts.jsonl', top: '1' },
    folder: `${EXAMPLES}/rolling-top`,
  });
  expect(lines.map((line) => line.replace(/^2030-01-01T09:(..):00.000Z/, '$1'))).toEqual([
    '01 #coffee 2',
    '02 #coffee 2',
    '03 #release 3',
    '04 #release 3',
    '05 #release 3',
    '06 #nats 2',
    '07 #typescript 2',
    '08 #typescript 2',
    '09 #typescript 2',
    '10 #typescript 2',
    '11 #typescript 1',
  ]);
});

test('the example payment-alerts', async () => {
  const lines = printed();
  const args = { payments: 'payments.jsonl', confirmations: 'confirmations.jsonl' };
  await completed(paymentAlerts, { args, folder: `${EXAMPLES}/payment-alerts` });
  expect(lines.map((line) => line.slice(0, 2)).sort()).toEqual(['p2', 'p3']);
});
