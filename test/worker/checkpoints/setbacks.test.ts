import { AsyncLocalStorage } from 'node:async_hooks';
import { bolt } from 'natstorm';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LocalRig, NAME, numbers, range } from '../../support/local-rig.js';
import { counted, counter, paced, table } from './stages.js';

const without = (count: number, ...gone: number[]) => range(count).filter((n) => !gone.includes(n));

describe.each([
  { kind: 'a throw after changing a primitive', rollsBack: false, settings: {} },
  { kind: 'a throw after changing an object', rollsBack: true, settings: { inPlace: true } },
  { kind: 'a throw after ready', rollsBack: true, settings: {}, sends: true },
])('$kind', ({ rollsBack, settings, sends }) => {
  async function start(broken: (n: number) => boolean, { end = true, ...more } = {}) {
    const [rig, out, source, opens] = [new LocalRig(), table(), numbers(20, { end }), []];
    async function after(n, out) {
      if (sends) await out.ready();
      if (broken(n)) throw new Error(`cannot do ${n}`);
    }
    const open = (task) => (opens.push(task.position), source.open(task));
    await rig.chain({ ...source, open }, counter({ after, ...settings, ...more }), out.bolt);
    return { rig, rows: out.rows, opens };
  }

  test(`leaves nothing in state or output, and is ${rollsBack ? 'rolled back once' : 'undone in place'}`, async () => {
    let throws = 0;
    const { rig, rows, opens } = await start((n) => n === 7 && ++throws <= 2);
    expect(await rig.wait()).toMatchObject({ deadLetters: 0 });
    expect(rows).toEqual(counted(20));
    expect(opens).toHaveLength(rollsBack ? 2 : 1);
  });

  test('makes one dead letter of each poison tuple, after retry.attempts', async () => {
    const tries = [];
    const { rig, rows } = await start((n) => (n === 5 || n === 6) && tries.push(n) > 0, {
      retry: { attempts: 3 },
    });
    await rig.wait();
    expect(tries).toEqual([5, 5, 5, 6, 6, 6]);
    expect(rows).toEqual(counted(without(20, 5, 6)));
    expect(await rig.deadLetters()).toMatchObject(
      [5, 6].map((n) => ({ tuple: { n }, error: `cannot do ${n}` })),
    );
  });

  test('shows as stuck until it is skipped, and its dead letter counts once when replayed', async () => {
    let broken = true;
    const { rig, rows } = await start((n) => n === 7 && broken, { end: false });
    await rig.advance(5000);
    const waysOut = expect.stringContaining('skip test b1');
    expect((await rig.status()).stuck).toMatchObject([
      { message: 'cannot do 7', tuple: '{ n: 7 }', waysOut },
    ]);
    expect(await rig.skip('b1')).toBe(1);
    await rig.advance(4000);
    expect((await rig.status()).stuck).toEqual([]);
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { n: 7 } }]);

    broken = false;
    expect(await rig.drive(rig.client.deadLetters.replay(NAME))).toMatchObject({ replayed: 1, stayed: [] });
    await rig.crash('b1');
    await rig.advance(4000);
    expect(rows).toEqual(counted([...without(20, 7), 7]));
    expect(await rig.deadLetters()).toEqual([]);
  });
});

test('a stateful call that outlasts its timeout is rolled back, whatever it goes on to change', async () => {
  const [rig, out] = [new LocalRig(), table()];
  let calls = 0;
  const { execute, ...rest } = counter({ timeout: '1s' });
  const slow = (...details) => rig.sleep(++calls === 3 ? 1300 : 100).then(() => execute(...details));
  await rig.chain(numbers(10), { ...rest, execute: slow }, out.bolt);
  await rig.wait();
  expect(out.rows).toEqual(counted(10));
});

test('a task that has fenced off calls that time out leaves nothing that slows promises', async () => {
  const [run, disable] = ['run', 'disable'].map((method) => vi.spyOn(AsyncLocalStorage.prototype, method));
  onTestFinished(() => void vi.restoreAllMocks());
  const rig = new LocalRig();
  let calls = 0;
  const { execute, ...rest } = counter({ timeout: '1s' });
  const slow = (...details) => rig.sleep(++calls === 3 ? 1300 : 100).then(() => execute(...details));
  await rig.chain(numbers(10), { ...rest, execute: slow });
  await rig.wait();
  expect(run).toHaveBeenCalled();
  expect(run.mock.contexts.filter((storage) => !disable.mock.contexts.includes(storage))).toEqual([]);
});

test('a rejected tuple makes one dead letter, though a crash has it rejected twice', async () => {
  const rig = new LocalRig();
  let rejections = 0;
  const picky = counter({ after: (n, out) => n === 120 && ++rejections && out.reject('no') });
  await rig.chain(paced(rig, numbers(200)), picky);
  await rig.until(() => rejections === 1);
  await rig.advance(100);
  await rig.crash('b1');
  expect(await rig.wait()).toMatchObject({ deadLetters: 1 });
  expect(rejections).toBe(2);
});

test('a finish that keeps rolling back shows as stuck, and is tried with backoff', async () => {
  const [rig, out] = [new LocalRig(), table()];
  let tries = 0;
  function finish(out, counts) {
    out.emit({ n: -1, count: counts.get(0).count });
    if (++tries && rig.now() < 10_000) throw new Error('not yet');
  }
  await rig.chain(numbers(3), counter({ inPlace: true, finish }), out.bolt);
  await rig.advance(6000);
  expect(tries).toBeLessThan(15);
  expect((await rig.status()).stuck).toMatchObject([{ hook: 'finish', message: 'not yet' }]);
  await rig.wait();
  expect(out.rows).toEqual([...counted(3), { n: -1, count: 3 }]);
});

test('a tuple that is failed rolls the topology back', async () => {
  const [rig, out] = [new LocalRig(), table()];
  let fails = 0;
  const execute = (tuple, out) => (tuple.n === 4 && fails++ === 0 ? out.fail('no') : out.emit(tuple));
  await rig.chain(numbers(10), counter(), bolt({ fields: ['n', 'count'], execute }), out.bolt);
  await rig.wait();
  expect(out.rows).toEqual(counted(10));
});

test('a poison tuple that differs on every replay still becomes a dead letter', async () => {
  const [rig, out] = [new LocalRig(), table()];
  const stamper = bolt({ fields: ['n', 'at'], execute: ({ n }, out) => out.emit({ n, at: rig.now() }) });
  function after(n) {
    if (n === 5) throw new Error('no');
  }
  await rig.chain(numbers(10), stamper, counter({ inPlace: true, after, retry: { attempts: 2 } }), out.bolt);
  expect(await rig.wait()).toMatchObject({ deadLetters: 1 });
  expect(out.rows).toEqual(counted(without(10, 5)));
});

test('a throw after hold does not leave the tuple in its batch twice', async () => {
  const [rig, out] = [new LocalRig(), table()];
  let outage = 2;
  function flush(out, batch) {
    if (batch.held.length > 0) out.emit({ sum: batch.sum }, { anchors: batch.held });
    for (const held of batch.held.splice(0)) out.ack(held);
    batch.sum = 0;
  }
  function execute({ n }, out, batch) {
    batch.held.push(out.hold());
    batch.sum += n;
    if (batch.held.length < 4) return;
    if (outage-- > 0) throw new Error('down');
    flush(out, batch);
  }
  const sums = bolt({ fields: ['sum'], prepare: () => ({ held: [], sum: 0 }), execute, flush });
  await rig.chain(numbers(10), sums, out.bolt);
  await rig.wait();
  expect(out.rows.reduce((total, { sum }) => total + sum, 0)).toBe(45);
});
