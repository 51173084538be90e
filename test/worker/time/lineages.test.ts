import { bolt, spout, windowedBolt } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { Lineages } from '../../../src/worker/time/lineages.js';
import { LocalRig, NAME } from '../../support/local-rig.js';

/** Each keeps its tuples in state for two seconds, and computes their time as it passes them on. */
const send = (out, { kept }) => {
  for (const second of kept.keys()) out.emit({ at: second * 1000 });
  kept.clear();
};
const batchers = {
  tick: { tickEvery: '2s', tick: send },
  timer: { onTimer: (_timer, out, self) => send(out, self) },
};

describe.each(Object.keys(batchers))('behind a bolt that batches until a %s,', (kind) => {
  /** `read` gives the spout one more tuple, of a split that is in order. */
  async function start(splits: string[], refuses = (_second) => false) {
    const [rig, rows, starts] = [new LocalRig(), [], []];
    const source = spout({
      fields: ['second'],
      splits: () => splits,
      open: (task) => ({ next: task.position ?? 0 }),
      nextTuple(out, self) {
        if (self.next === rows.length) return;
        const [split, second] = rows[self.next++];
        out.emit({ second }, { split });
      },
      position: ({ next }) => next,
    });
    const batcher = bolt({
      fields: ['at'],
      stateful: true,
      prepare: (task) => ({ kept: task.state('kept'), timers: kind === 'timer' && task.timers }),
      execute({ second }, out, { kept, timers }) {
        if (refuses(second)) return out.reject('no');
        if (timers && kept.size === 0) timers.set('send', timers.now() + 2000);
        kept.set(second, true);
      },
      ...batchers[kind],
    });
    const windows = windowedBolt({
      window: { length: '10s' },
      time: { field: 'at', lag: 0 },
      execute: ({ start }) => void starts.push(start),
    });
    await rig.submit((t) => {
      const batches = t.bolt('batch', batcher, { inputs: [t.spout('source', source).global()], tasks: 1 });
      t.bolt('windows', windows, { inputs: [batches.global()] });
    });
    return { rig, starts, read: (split: string, second: number) => rows.push([split, second]) };
  }

  /** Has the spout hear of one tuple, and then crashes while the next is in the bolt's state, or a dead letter. */
  async function restored(splits: string[], second: number, refuses?) {
    const run = await start(splits, refuses);
    const { rig, read } = run;
    read(splits.at(-1), second);
    await rig.advance(4100);
    read(splits.at(-1), second + 1);
    await rig.advance(1300);
    rig.crashAll();
    return run;
  }

  async function expectNothingLate({ rig, read }) {
    await rig.advance(5000);
    read('a', 2);
    await rig.advance(5000);
    expect(await rig.deadLetters()).toEqual([]);
  }

  test('a restored tuple does not move the time of another split', async () => {
    const run = await restored(['a', 'b'], 100);
    run.read('a', 1);
    await expectNothingLate(run);
  });

  test('nor does a replayed dead letter', async () => {
    let refused = 101;
    const run = await restored(['a', 'b'], 100, (second) => second === refused);
    const { rig } = run;
    refused = NaN;
    run.read('a', 1);
    await rig.advance(5000);
    expect(await rig.drive(rig.client.deadLetters.replay(NAME))).toMatchObject({ replayed: 1 });
    await expectNothingLate(run);
  });

  test('time goes on once the restored tuples have been passed on', async () => {
    const { rig, read, starts } = await restored(['a'], 1);
    await rig.advance(5000);
    read('a', 11);
    await rig.advance(5000);
    expect(starts).toEqual([0]);
  });
});

test('each of the splits that give one time is heard of, though their tuples are passed on one by one', () => {
  const lineages = new Lineages([{ needsFeedback: true, bolt: { built: { time: { fields: ['at'] } } } }]);
  const stream = { fields: ['at'] };
  const heard = [1, 2, 3].map((split) => {
    const tuple = { source: () => 1, serial: () => split, input: () => 0, offset: () => 0 };
    lineages.note({ ...tuple, codecs: [stream], values: [2000] }, 0);
    return lineages.of({ stream, values: [2000] }).serial;
  });
  expect(heard).toEqual([1, 2, 3]);
});
