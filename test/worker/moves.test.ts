import { bolt, spout } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, never, numbers, range, sink, sorted } from '../support/local-rig.js';

/** Numbers flow through a slow bolt, by key, to a sink. */
async function flowing(rig: LocalRig, count: number, source = numbers(count)) {
  const got = sink();
  const slow = bolt({
    fields: ['n', 'key'],
    execute: ({ n }, out) => rig.sleep(10).then(() => out.emit({ n, key: n % 13 })),
  });
  await rig.submit((t) => {
    const inputs = [t.spout('source', source, { tasks: 2 }).shuffle()];
    const keyed = t.bolt('slow', slow, { inputs, tasks: 4 });
    t.bolt('sink', got.bolt, { inputs: [keyed.byFields('key')], tasks: 4 });
  });
  await rig.until(() => got.tuples.length > 300);
  return got;
}

const emittedBy = (positions: number[]) => (positions[0] + positions[1] - 1) / 2;

describe('a drain', () => {
  test('on deactivate sees through all that was emitted; activate goes on from there', async () => {
    const rig = new LocalRig();
    const got = await flowing(rig, 2000);
    expect(await rig.deactivate()).toMatchObject({ status: 'inactive' });
    const drained = got.tuples.length;
    expect(drained).toBeLessThan(2000);
    expect(emittedBy(await rig.positions())).toBe(drained);
    await rig.advance(10_000);
    expect(got.tuples).toHaveLength(drained);
    await rig.activate();
    await rig.wait();
    expect(sorted(got.ns())).toEqual(range(2000));
  });

  test('on kill sees through all that was emitted, and waits only as long as that takes', async () => {
    const rig = new LocalRig();
    let emitted = 0;
    const got = await flowing(
      rig,
      0,
      spout({ fields: ['n'], nextTuple: (out) => out.emit({ n: emitted++ }) }),
    );
    const before = rig.now();
    await rig.kill();
    expect(rig.now() - before).toBeLessThan(2000);
    expect(sorted(got.ns())).toEqual(range(emitted));
  });

  test('stops at its limit, and what was left is replayed on activation', async () => {
    const rig = new LocalRig();
    const done: number[] = [];
    let broken = true;
    const step = bolt({
      execute: ({ n }) => (broken && n === 3 ? Promise.reject(new Error('down')) : done.push(n)),
    });
    await rig.chain(numbers(100), step);
    await rig.advance(1000);
    const before = rig.now();
    await rig.deactivate({ drainLimit: '5s' });
    expect(rig.now() - before).toBeGreaterThanOrEqual(5000);
    expect(rig.now() - before).toBeLessThan(7000);
    broken = false;
    await rig.advance(10_000);
    expect(done).toEqual([0, 1, 2]);
    await rig.activate();
    await rig.wait();
    expect(done).toEqual(range(100));
  });

  test('on kill stops at its limit, aborts the call, and still cleans up', async () => {
    const rig = new LocalRig();
    const events: string[] = [];
    const step = bolt({
      execute: (_, out) => (out.signal.addEventListener('abort', () => events.push('aborted')), never()),
      cleanup: () => events.push('cleanup'),
    });
    await rig.chain(numbers(5), step);
    await rig.advance(1000);
    const before = rig.now();
    await rig.kill({ drainLimit: '5s' });
    expect(rig.now() - before).toBeGreaterThanOrEqual(5000);
    expect(rig.now() - before).toBeLessThan(9000);
    expect(events).toEqual(['aborted', 'cleanup']);
  });
});

describe('a rebalance', () => {
  test('repeats nothing, loses nothing, and keeps each key on its task', async () => {
    const rig = new LocalRig();
    const got = await flowing(rig, 4000);
    for (const [workers, executors] of [
      [5, 4],
      [1, 2],
      [2, 1],
    ]) {
      const parallelism = { source: Math.min(2, executors), slow: executors, sink: executors };
      expect((await rig.rebalance({ workers, parallelism })).workers).toHaveLength(workers);
      await rig.advance(700);
    }
    expect(got.tuples.length).toBeLessThan(4000);
    await rig.wait();
    expect(sorted(got.ns())).toEqual(range(4000));
    expect(sorted(range(4).flatMap((index) => [...new Set(got.at(index).map(({ key }) => key))]))).toEqual(
      range(13),
    );
  });

  test('closes a task that moves before it opens it again', async () => {
    const rig = new LocalRig();
    const events = range(4).map(() => []);
    const step = bolt({
      prepare: ({ index }) => (events[index].push('prepare'), index),
      execute() {},
      cleanup: (index) => rig.sleep(3000).then(() => events[index].push('cleanup')),
    });
    await rig.submit(
      (t) =>
        void t.bolt('step', step, { inputs: [t.spout('s', numbers(9, { end: false })).shuffle()], tasks: 4 }),
      { workers: 1 },
    );
    await rig.rebalance({ workers: 3, parallelism: { step: 4 } });
    expect(new Set(events.map((own) => own.join(' ')))).toEqual(
      new Set(['prepare', 'prepare cleanup prepare']),
    );
  });

  test('leaves an inactive topology inactive', async () => {
    const rig = new LocalRig();
    const got = await flowing(rig, 2000);
    await rig.deactivate();
    const drained = got.tuples.length;
    expect(await rig.rebalance({ workers: 2 })).toMatchObject({ status: 'inactive' });
    await rig.advance(5000);
    expect(got.tuples).toHaveLength(drained);
  });
});

describe('a lost worker', () => {
  test.each(['source', 'slow', 'sink'])('that ran "%s" loses no tuple', async (component) => {
    const rig = new LocalRig();
    const got = await flowing(rig, 3000);
    await rig.advance(3000);
    await rig.crash(component);
    await rig.wait();
    expect(sorted([...new Set(got.ns())])).toEqual(range(3000));
    expect(got.ns().filter((n) => n === 0)).toHaveLength(1);
  });

  test('retries a prepare that fails on its return', async () => {
    const rig = new LocalRig();
    let prepares = 0;
    const step = bolt({
      prepare: () => [2, 3].includes(++prepares) && Promise.reject(new Error('down')),
      execute: () => rig.sleep(1000),
    });
    await rig.chain(numbers(5), step);
    await rig.crash('b1');
    await rig.wait();
    expect(prepares).toBe(4);
  });

  const summing = (rig: LocalRig, totals: number[]) =>
    bolt({
      prepare: () => new Set(),
      execute: ({ n }, _out, seen) => rig.sleep(100).then(() => seen.add(n)),
      finish: (_out, seen) => totals.push(seen.size),
    });

  test('with the locals of a bolt that has finish fails the topology, and no short total comes', async () => {
    const [rig, totals] = [new LocalRig(), []];
    await rig.chain(numbers(100), summing(rig, totals));
    await rig.advance(3000);
    await rig.crash('b1');
    await expect(rig.wait()).rejects.toThrow('its totals would be short');
    expect(totals).toEqual([]);
  });

  test("leaves the other workers' locals as they were", async () => {
    const [rig, totals] = [new LocalRig(), []];
    await rig.chain(numbers(100), summing(rig, totals));
    await rig.advance(3000);
    await rig.crash('source');
    await rig.wait();
    expect(totals).toEqual([100]);
  });
});
