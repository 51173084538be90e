import { bolt, spout } from 'natstorm';
import { testBolt } from 'natstorm/testing';
import { describe, expect, it } from 'vitest';
import { LocalRig, NAME, numbers, sink, sorted } from '../support/local-rig.js';

describe.each(['at-least-once', 'exactly-once'])('%s', (guarantee) => {
  it.each([1, 3])('tells a bolt that asks who emitted each tuple, on %i workers', async (workers) => {
    const seen = [];
    const plain = sink();
    const sign = bolt({
      streams: { signed: ['n', 'by'] },
      prepare: (task) => task.id,
      execute: ({ n }, out, by) => out.emitTo('signed', { n, by }),
    });
    const check = bolt({ origins: true, execute: (tuple, out) => void seen.push([tuple, out.origin()]) });
    await new LocalRig().complete(
      (t) => {
        const source = t.spout('source', numbers(60), { tasks: 3 });
        const signed = t
          .bolt('sign', sign, { inputs: [source.shuffle()], parallelism: 2, tasks: 5 })
          .stream('signed');
        t.bolt('check', check, { inputs: [source.byFields('n'), signed.shuffle()], tasks: 2 });
        t.bolt('plain', plain.bolt, { inputs: [signed.shuffle()] });
      },
      { guarantee, workers },
    );
    expect(seen).toHaveLength(120);
    expect(plain.tuples).toHaveLength(60);
    for (const [{ n, by }, origin] of seen) {
      expect(origin).toEqual(
        by
          ? { component: 'sign', stream: 'signed', task: by }
          : { component: 'source', stream: 'default', task: 1 + (n % 3) },
      );
    }
  });

  it('tells an emitter that asks which tasks its tuple goes to', async () => {
    const [told, reached] = [new Map(), new Map()];
    const emit = (out, key) => out.emit({ key }, { targets: (tasks) => told.set(key, sorted(tasks)) });
    const source = spout({
      fields: ['key'],
      open: () => ({ next: 0 }),
      nextTuple: (out, self) => (self.next < 30 ? emit(out, `k${self.next++}`) : out.end()),
      position: (self) => self.next,
    });
    const note = (key, id) => void reached.set(key, sorted([...(reached.get(key) ?? []), id]));
    const prepare = (task) => task.id;
    const relay = bolt({
      fields: ['key'],
      prepare,
      execute: ({ key }, out, id) => (note(key, id), emit(out, `${key}'`)),
    });
    const reader = bolt({ prepare, execute: ({ key }, _out, id) => note(key, id) });
    await new LocalRig().complete(
      (t) => {
        const first = t.spout('source', source);
        const second = t.bolt('relay', relay, { inputs: [first.shuffle()], parallelism: 2 });
        t.bolt('all', reader, { inputs: [first.all()], tasks: 2 });
        t.bolt('keyed', reader, { inputs: [second.partialKey('key')], tasks: 3 });
        t.bolt('custom', reader, { inputs: [second.custom(() => [0, 2])], tasks: 3 });
      },
      { guarantee },
    );
    expect(told.size).toBe(60);
    expect(told).toEqual(reached);
  });
});

it('gives a replayed dead letter an origin with no task', async () => {
  const rig = new LocalRig();
  const tasks = [];
  const fussy = bolt({
    origins: true,
    execute: (_tuple, out) => tasks.push(out.origin().task) === 1 && out.reject('no'),
  });
  await rig.chain(numbers(1, { end: false }), fussy);
  await rig.advance(1000);
  await rig.drive(rig.client.deadLetters.replay(NAME));
  expect(tasks).toEqual([1, undefined]);
});

it('refuses out.origin() in a bolt that has not declared it', async () => {
  const run = await testBolt(bolt({ execute: (_tuple, out) => out.origin() }));
  await expect(run.send({})).rejects.toThrow('origins: true');
});

it("tells a task its topology's name, run and graph", async () => {
  const rig = new LocalRig();
  let topology;
  await rig.chain(numbers(0), bolt({ prepare: (task) => ({ topology } = task), execute() {} }));
  const { run } = await rig.status();
  expect(topology).toMatchObject({
    name: NAME,
    run,
    graph: { guarantee: 'at-least-once', components: [{ name: 'source' }, { name: 'b1' }] },
  });
});

it('shows an error that a task reports, and goes on', async () => {
  const rig = new LocalRig();
  await rig.chain(
    numbers(2),
    bolt({ prepare: (task) => task, execute: (_tuple, _out, task) => task.report(new Error('odd')) }),
  );
  await rig.wait();
  expect(await rig.errors()).toMatchObject([{ component: 'b1', message: 'odd', count: 2 }]);
});
