import { bolt } from 'natstorm';
import { expect, test } from 'vitest';
import { systemClock } from '../../src/platform/clock.js';
import { Taps } from '../../src/worker/metrics/taps.js';
import { LocalRig, NAME, numbers, sink } from '../support/local-rig.js';

async function start() {
  const rig = new LocalRig();
  const dress = bolt({
    fields: ['n', 'when', 'text'],
    execute: ({ n }, out) => out.emit({ n, when: new Date(n), text: 'x'.repeat(n % 2 ? 500_000 : 1) }),
  });
  await rig.submit((t) => {
    const source = t.spout('source', numbers(Infinity), { rate: '40/s' });
    const dressed = t.bolt('dress', dress, { inputs: [source.shuffle()], parallelism: 2 });
    t.bolt('sink', sink().bolt, { inputs: [dressed.shuffle()] });
  });
  const take = async (count, component, options?) => {
    const taken = [];
    for await (const tapped of rig.client.tap(NAME, component, options))
      if (taken.push(tapped) === count) break;
    return taken;
  };
  return { rig, take: (...args) => rig.drive(take(...args)) };
}

test('a tap samples every worker of a component, at the rate asked for', async () => {
  const { rig, take } = await start();
  const began = rig.now();
  const tapped = await take(8, 'dress', { rate: 4 });
  expect(rig.now() - began).toBe(2000);
  expect(new Set(tapped.map(({ task }) => task))).toEqual(new Set([2, 3]));
  expect(tapped.find(({ tuple }) => tuple).tuple).toEqual({
    n: expect.any(Number),
    when: expect.any(Date),
    text: 'x',
  });
  expect(tapped.find(({ preview }) => preview).preview).toMatch(/^\{ n: \d+, .*more characters \}$/);
});

test('a sink shows what it executes, and so does any bolt when asked', async () => {
  const { take } = await start();
  expect(await take(1, 'sink')).toMatchObject([{ task: 4, from: 'dress' }]);
  expect(await take(1, 'dress', { input: true })).toMatchObject([
    { from: 'source', tuple: { n: expect.any(Number) } },
  ]);
  await expect(take(1, 'source', { input: true })).rejects.toThrow('"source" is a spout');
  await expect(take(1, 'dres')).rejects.toThrow('has no component "dres"; it has "source", "dress", "sink"');
});

test('a tap ends with its topology', async () => {
  const { rig } = await start();
  const counting = (async () => {
    let count = 0;
    for await (const _ of rig.client.tap(NAME, 'source')) count++;
    return count;
  })();
  await rig.advance(1000);
  await rig.kill();
  expect(await rig.drive(counting)).toBeGreaterThanOrEqual(10);
});

test('a tap is off again once it has its tuples, or its time is up', async () => {
  const taps = new Taps();
  const stream = { component: 'a', name: 'default', read: (values) => ({ n: values[0] }) };
  const [full, empty] = ['out', 'in'].map((side) => taps.collect({ side, limit: 1, ms: 1 }, systemClock));
  taps.out(1, stream, [7], 0);
  expect(taps.out).toBeUndefined();
  expect(await Promise.all([full, empty])).toMatchObject([[{ tuple: { n: 7 } }], []]);
  expect(taps.in).toBeUndefined();
});
