import { testTopology } from 'natstorm/testing';
import { beforeEach, expect, test, vi } from 'vitest';
import paymentAlerts from '../../examples/payment-alerts/topology.js';
import rollingTop from '../../examples/rolling-top/topology.js';
import { range } from '../support/local-rig.js';
import { timedSpout } from '../support/timed-spout.js';

let printed: string[];
beforeEach(() => {
  printed = [];
  const log = vi.spyOn(console, 'log').mockImplementation((...parts) => printed.push(parts.join(' ')));
  return () => log.mockRestore();
});

test('the rolling top ranks the last five minutes, every minute', async () => {
  const run = await testTopology(rollingTop, {
    args: { input: 'examples/rolling-top/posts.jsonl', top: '2' },
  });
  await run.end();
  expect(printed.map((line) => line.replace(/^2030-01-01T(.{5}):00.000Z/, '$1'))).toEqual([
    '09:01 #coffee 2, #release 1',
    '09:02 #coffee 2, #release 2',
    '09:03 #release 3, #coffee 2',
    '09:04 #release 3, #coffee 2',
    '09:05 #release 3, #coffee 2',
    '09:06 #nats 2, #release 2',
    '09:07 #typescript 2, #nats 1',
    '09:08 #typescript 2, #nats 1',
    '09:09 #typescript 2, #nats 1',
    '09:10 #typescript 2, #nats 1',
    '09:11 #typescript 1',
  ]);
});

const args = { payments: 'payments.jsonl', confirmations: 'confirmations.jsonl' };

test('payments that are confirmed late or never raise an alert', async () => {
  const run = await testTopology(paymentAlerts, { args, folder: 'examples/payment-alerts' });
  await run.end();
  expect(printed.map((line) => line.slice(0, 2)).sort()).toEqual(['p2', 'p3']);
});

test('confirmations that wait in a backlog for over ten minutes raise no false alert', async () => {
  const event = (n, minute) => ({ line: JSON.stringify({ id: `p${n}`, at: new Date(minute * 60_000) }) });
  const backlog = range(30)
    .filter((n) => n !== 7)
    .map((n) => [11 * 60_000, event(n, n + 9)]);
  const run = await testTopology(paymentAlerts, {
    args,
    checkpointEvery: '20s',
    spouts: {
      payments: range(30).map((n) => event(n, n)),
      confirmations: timedSpout(['line'], [backlog], 'silent'),
    },
  });
  await run.advance('10.5m');
  expect(printed).toEqual([]);
  await run.advance('1.5m');
  expect(run.output('overdue')).toEqual([{ id: 'p7', paidAt: '1970-01-01T00:07:00.000Z' }]);
  expect(await run.deadLetters()).toEqual([]);
});
