import { bolt } from 'natstorm';
import { expect, test } from 'vitest';
import { LocalRig, never, numbers, range } from '../../support/local-rig.js';
import { counted, counter, paced, table } from './stages.js';

test('a batch is offered only after its checkpoint, and again, the same, after a crash', async () => {
  const [rig, offers] = [new LocalRig(), []];
  const out = table({ before: ({ id, tuples }) => offers.push({ id, tuples }) });
  await rig.chain(paced(rig, numbers(250)), counter(), out.bolt);
  await rig.until(() => offers.length === 1);
  expect(await rig.positions()).toEqual([offers[0].tuples.length]);
  await rig.crash('b2');
  await rig.wait();
  expect(offers[1]).toEqual(offers[0]);
  expect(out.rows).toEqual(counted(250));
});

test('a kill during a recovery waits for the batch of the last checkpoint', async () => {
  const [rig, offers] = [new LocalRig(), []];
  const out = table({
    before: ({ tuples }) => (offers.push(tuples), rig.sleep(offers.length > 1 ? 500 : 5000)),
  });
  const prepare = () => offers.length > 0 && rig.sleep(3000);
  await rig.chain(paced(rig, numbers(250)), counter(), { ...out.bolt, prepare });
  await rig.until(() => offers.length === 1);
  await rig.crash('b2');
  await rig.advance(500);
  await rig.kill();
  expect([offers.length, out.rows.slice(0, offers[0].length)]).toEqual([2, offers[0]]);
});

test('a commit that throws is stuck, and is retried with its tuples as they were', async () => {
  const rig = new LocalRig();
  function before({ tuples }) {
    if (rig.now() > 8000) return;
    tuples.pop().count = -1;
    throw new Error('the database is down');
  }
  const out = table({ before });
  await rig.chain(paced(rig, numbers(300)), counter(), out.bolt);
  await rig.advance(5000);
  expect((await rig.status()).stuck).toMatchObject([
    { component: 'b2', hook: 'commit', message: 'the database is down' },
  ]);
  await rig.wait();
  expect(out.rows).toEqual(counted(300));
});

test('a commit that hangs is aborted at its timeout, and made again', async () => {
  const [rig, signals] = [new LocalRig(), []];
  const out = table({ timeout: '2s', before: ({ signal }) => signals.push(signal) === 1 && never() });
  await rig.chain(numbers(5), counter(), out.bolt);
  await rig.wait();
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  expect(await rig.errors()).toMatchObject([
    { hook: 'commit', message: expect.stringContaining('timeout of 2000 ms') },
  ]);
  expect(out.rows).toEqual(counted(5));
});

test('a tuple that commit rejects makes one dead letter, however often its batch is offered', async () => {
  const rig = new LocalRig();
  let offers = 0;
  async function before(batch) {
    await batch.reject(2, 'too long');
    if (++offers === 1) throw new Error('once');
  }
  await rig.chain(numbers(5, { end: false }), table({ before }).bolt);
  await rig.until(() => offers === 2);
  await rig.crash('b1');
  await rig.until(() => offers === 3);
  expect(await rig.deadLetters()).toMatchObject([{ component: 'b1', tuple: { n: 2 }, error: 'too long' }]);
});

test.each([
  ['each commit outlasts a checkpoint', '1s', () => 1500, '2 s'],
  ['checkpoints are as far apart as it advises', '2s', () => 1500, undefined],
  [
    'quick commits make up for only a part of the slow',
    '1s',
    (checkpoint) => (checkpoint % 3 ? 10 : 3500),
    '4 s',
  ],
  ['one commit in fifty is slow', '1s', (checkpoint) => (checkpoint % 50 === 1 ? 20_000 : 100), undefined],
])('a sink is reported only if it keeps falling behind: %s', async (_, checkpointEvery, msFor, advised) => {
  const rig = new LocalRig();
  const out = table({ before: ({ id }) => rig.sleep(msFor(id.checkpoint)) });
  const build = (t) => {
    const source = t.spout('source', numbers(Infinity), { rate: '5/s' });
    t.bolt('sink', out.bolt, { inputs: [source.shuffle()] });
  };
  await rig.submit(build, { checkpointEvery });
  await rig.advance(600_000);
  const message = expect.stringContaining(`raise the topology's checkpointEvery to ${advised} or`);
  const report = { component: 'sink', message, count: 1, reported: true };
  expect(await rig.errors()).toMatchObject(advised ? [report] : []);
  expect(out.rows.length > 2900).toBe(!advised);
});

/** 150 tuples of 250 kB, for one of eight tasks that share 64 MiB. */
async function flood(rig, sink, options = {}) {
  const [text, source] = ['x'.repeat(250_000), numbers(150)];
  const progress = { emitted: 0 };
  const nextTuple = (out, self) =>
    source.nextTuple(
      { end: () => out.end(), emit: ({ n }) => out.emit({ n: (progress.emitted = n), text }) },
      self,
    );
  const build = (t) => {
    const heavy = t.spout('source', paced(rig, { ...source, fields: ['n', 'text'], nextTuple }));
    t.bolt('sink', sink, { inputs: [heavy.custom(() => 0)], tasks: 8 });
  };
  await rig.submit(build, { workers: 1, ...options });
  return progress;
}

test('a slow commit holds the input back, and then catches up', async () => {
  const rig = new LocalRig();
  const out = table({ before: () => rig.sleep(20_000 - rig.now()) });
  const progress = await flood(rig, out.bolt);
  await rig.advance(15_000);
  expect(progress.emitted).toBeLessThan(100);
  await rig.wait();
  expect(out.rows.map(({ n }) => n)).toEqual(range(150));
});

test('a full sink holds the input back until a checkpoint comes, and lets a drain through', async () => {
  const [rig, out] = [new LocalRig(), table()];
  const progress = await flood(rig, out.bolt, { checkpointEvery: '1h' });
  await rig.advance(10_000);
  expect(progress.emitted).toBeLessThan(100);
  await rig.deactivate();
  expect(out.rows.length).toBeGreaterThanOrEqual(progress.emitted);
});

test('large dead letters that wait for a checkpoint hold the input back too', async () => {
  const rig = new LocalRig();
  const refuser = bolt({ stateful: true, execute: (_tuple, out) => out.reject('refused') });
  const progress = await flood(rig, refuser, { checkpointEvery: '1h' });
  await rig.advance(10_000);
  expect(progress.emitted).toBeLessThan(100);
});

test.each([
  ['a rollback', (rig) => rig.crash('source')],
  ['a kill', (rig) => rig.kill({ drainLimit: '0s' })],
])('cleanup waits for the commit that %s interrupts', async (_what, interrupt) => {
  const [rig, events] = [new LocalRig(), []];
  async function before({ signal }) {
    events.push('commit');
    await rig.sleep(8000);
    events.push(signal.aborted ? 'aborted' : 'returned');
  }
  await rig.chain(numbers(5, { end: false }), table({ before, cleanup: () => events.push('cleanup') }).bolt);
  await rig.until(() => events.length === 1);
  await interrupt(rig);
  await rig.until(() => events.length >= 3);
  expect(events.slice(0, 3)).toEqual(['commit', 'aborted', 'cleanup']);
});
