import { bolt, spout, windowedBolt } from 'natstorm';
import { testBolt } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { LocalRig, NAME, never, numbers, range, sink } from '../../support/local-rig.js';

async function measure(rig: LocalRig, window = '10s') {
  const report = await rig.drive(rig.client.metrics(NAME, { window }));
  return { report, ...Object.fromEntries(report.components.map((own) => [own.name, own])) };
}

const near = (value: number, within = 0.06) => ({
  asymmetricMatch: (found: number) => Math.abs(found - value) <= value * within,
  toString: () => `about ${value}`,
});

test('every tuple is counted, for each task', async () => {
  const rig = new LocalRig();
  const twice = bolt({ fields: ['n'], execute: ({ n }, out) => (out.emit({ n }), out.emit({ n })) });
  await rig.submit((t) => {
    const source = t.spout('source', numbers(999, { end: false }));
    const doubled = t.bolt('twice', twice, { inputs: [source.shuffle()], parallelism: 2, tasks: 3 });
    t.bolt('sink', sink().bolt, { inputs: [doubled.shuffle()] });
  });
  await rig.advance(1000);
  const tasks = (await rig.drive(rig.client.totals(NAME))).workers.flatMap(({ tasks }) => tasks);
  const rows = tasks.map(({ task, executed, emitted, latencyMs }) => [
    task,
    executed,
    emitted,
    latencyMs.count,
  ]);
  expect(rows.sort()).toEqual([
    [1, 0, 999, 999],
    [2, 333, 666, 333],
    [3, 333, 666, 333],
    [4, 333, 666, 333],
    [5, 1998, 0, 1998],
  ]);
});

test('a slow bolt is busy and has a queue, and what feeds it is blocked', async () => {
  const rig = new LocalRig();
  const slow = bolt({
    fields: ['n'],
    execute: async ({ n }, out) => (await rig.sleep(n % 20 ? 10 : 200), out.emit({ n })),
  });
  await rig.chain(numbers(Infinity), slow, sink().bolt);
  const { report, source, b1, b2 } = await measure(rig, '20s');
  expect(b1).toMatchObject({
    busy: near(1),
    executedPerSecond: near(1000 / 19.5),
    queued: expect.toSatisfy((n) => n > 0),
  });
  expect(b1.latencyMs).toMatchObject({ p50: near(10), p99: near(200), mean: near(19.5) });
  expect(source.blocked).toBeGreaterThan(0.95);
  expect(source.latencyMs.p50).toBeGreaterThan(50);
  expect(b2).toMatchObject({ idle: 1, queued: 0 });
  expect(report.findings).toMatchObject([{ kind: 'bottleneck', component: 'b1' }]);
});

test('a bolt with concurrency is as busy as the share of it that is in use', async () => {
  const rig = new LocalRig();
  await rig.submit((t) => {
    const source = t.spout('source', numbers(Infinity), { rate: '100/s' });
    t.bolt('calls', bolt({ execute: () => rig.sleep(40) }), { inputs: [source.shuffle()], concurrency: 16 });
  });
  const { report, source, calls } = await measure(rig);
  expect(calls).toMatchObject({ busy: near(4 / 16), latencyMs: { p50: near(40) } });
  expect(source.latencyMs.p50).toEqual(near(40));
  expect(report.findings).toEqual([]);
});

test('slow awaited calls keep their times among quick ones', async () => {
  const rig = new LocalRig();
  const cached = bolt({ execute: async ({ n }) => void (n % 50 === 7 && (await rig.sleep(100))) });
  await rig.submit((t) => {
    const source = t.spout('source', numbers(5000, { end: false }));
    t.bolt('cached', cached, { inputs: [source.shuffle()], concurrency: 4 });
  });
  await rig.advance(10_000);
  const { workers } = await rig.drive(rig.client.totals(NAME));
  const { latencyMs } = workers.flatMap(({ tasks }) => tasks).find(({ task }) => task === 2);
  expect(latencyMs).toMatchObject({ count: 5000, sum: near(100 * 100, 0.001) });
  expect(latencyMs.buckets.map(([, count]) => count)).toEqual([4900, 100]);
});

test('failures are counted by cause', async () => {
  const rig = new LocalRig();
  const seen = new Set();
  const flaky = bolt({
    execute({ n }, out) {
      if (seen.has(n)) return;
      seen.add(n);
      if (n < 1) return never();
      if (n < 3) throw new Error('no');
      if (n < 6) return out.fail('later');
      if (n < 10) out.reject('never');
    },
  });
  await rig.submit((t) => {
    const source = t.spout('source', numbers(20, { end: false }));
    t.bolt('flaky', flaky, { inputs: [source.shuffle()], timeout: '1s' });
  });
  await rig.advance(5000);
  const measured = await measure(rig);
  expect(measured.flaky.failures).toEqual({ timedOut: 1, threw: 2, failed: 3, rejected: 4, lost: 0 });
  expect(measured.source).toMatchObject({ emitted: 20, replayed: 3, pending: 0 });
});

test("trees that a worker's death cut short count as lost, and the new process counts from nothing", async () => {
  const rig = new LocalRig();
  await rig.chain(numbers(Infinity), bolt({ execute: () => rig.sleep(10) }));
  await rig.advance(20_000);
  const measuring = rig.client.metrics(NAME, { window: '10s' });
  await rig.advance(1000);
  await rig.crash('b1');
  const [source, b1] = (await rig.drive(measuring)).components;
  expect(source.failures.lost).toBeGreaterThan(0);
  expect(b1.executed).toBeLessThan(1000);
  expect(b1.executedPerSecond).toEqual(near(100));
});

test("lag, users' metrics, the watermark, and the size of state and checkpoints are reported", async () => {
  const rig = new LocalRig();
  const clicks = spout({
    fields: ['at', 'text'],
    open: ({ metrics, index }) => (
      metrics.lag.set(10 + index),
      metrics.gauge('open').set(1),
      { metrics, n: 0 }
    ),
    nextTuple(out, self) {
      self.metrics.counter('reads').add(2);
      self.metrics.histogram('size').observe(300);
      out.emit({ at: ++self.n * 100, text: 'x'.repeat(1000) });
    },
    position: ({ n }) => n,
  });
  const hourly = windowedBolt({ window: { length: '1h' }, time: { field: 'at', lag: '1s' }, execute() {} });
  await rig.submit((t) => {
    const source = t.spout('source', clicks, { parallelism: 2, rate: '20/s' });
    t.bolt('hourly', hourly, { inputs: [source.global()] });
  });
  const measured = await measure(rig, '30s');
  expect(measured.source).toMatchObject({
    lag: 21,
    own: [
      { name: 'open', value: 2 },
      { name: 'reads', value: measured.source.emitted * 2, perSecond: near(40) },
      { name: 'size', values: { p50: near(300), mean: 300 } },
    ],
  });
  expect(measured.hourly).toMatchObject({ watermark: near(28_500), stateBytes: near(600_000, 0.2) });
  const { checkpoint } = await rig.status();
  expect(checkpoint.bytes).toBeGreaterThan(10_000);
  expect(checkpoint.tookMs).toBeGreaterThanOrEqual(0);
});

test('readings that exceed one message come in pages', async () => {
  const rig = new LocalRig();
  const wordy = bolt({
    prepare: ({ metrics }) => range(40).forEach((n) => metrics.counter(`${'a'.repeat(60)}${n}`).add()),
    execute() {},
  });
  await rig.submit(
    (t) =>
      void t.bolt('wordy', wordy, {
        inputs: [t.spout('source', numbers(0, { end: false })).shuffle()],
        tasks: 700,
      }),
    { workers: 1 },
  );
  const [worker] = (await rig.drive(rig.client.totals(NAME))).workers;
  expect(worker.tasks.map(({ task }) => task)).toEqual(range(701).map((n) => n + 1));
});

test('a test reads the metrics of a bolt, and values that are not numbers are left out', async () => {
  const run = await testBolt(
    bolt({
      prepare: (task) => task.metrics,
      execute({ n }, _out, metrics) {
        metrics.counter('sum').add(n);
        metrics.gauge('last').set(n);
        metrics.histogram('sizes').observe(n);
      },
    }),
  );
  await run.send([{ n: 2 }, { n: 5 }, { n: -1 }, { n: NaN }, { n: '7' }]);
  expect(run.metrics()).toEqual({ sum: 7, last: -1, sizes: { count: 2, sum: 7 } });
  await run.stop();
});

test.each([
  [(metrics) => metrics.counter('a-b'), '"a-b" is not a legal metric name'],
  [(metrics) => (metrics.counter('a'), metrics.gauge('a')), 'the metric "a" is already a counter'],
  [
    (metrics) => range(101).map((n) => metrics.counter(`user_${n}`)),
    'may have 100 metrics, and "user_100" is one more',
  ],
])('a misuse of task.metrics is refused: %#', async (misuse, message) => {
  await expect(testBolt(bolt({ prepare: (task) => misuse(task.metrics), execute() {} }))).rejects.toThrow(
    message,
  );
});
