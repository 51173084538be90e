import { bolt, topology, windowedBolt } from 'natstorm';
import { testTopology } from 'natstorm/testing';
import { describe, expect, test } from 'vitest';
import { range } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

/** Both send their tuples on with no anchors, once they have `size` or a tick comes. */
const batchers = {
  'holds its tuples'(size) {
    function send(out, batch) {
      for (const { tuple } of batch) out.emit(tuple);
      for (const { held } of batch.splice(0)) out.ack(held);
    }
    return bolt({
      fields: ['at'],
      tickEvery: '300ms',
      prepare: () => [],
      execute: (tuple, out, batch) =>
        void (batch.push({ tuple, held: out.hold() }) === size && send(out, batch)),
      tick: send,
      flush: send,
    });
  },
  'keeps them in state'(size) {
    function send(out, batch) {
      for (const at of batch.values()) out.emit({ at });
      batch.clear();
    }
    return bolt({
      fields: ['at'],
      stateful: true,
      tickEvery: '700ms',
      prepare: (task) => task.state('batch'),
      execute: ({ at }, out, batch) => void (batch.set(batch.size, at).size === size && send(out, batch)),
      tick: send,
    });
  },
};

const counter = windowedBolt({
  window: { length: '10s' },
  time: { field: 'at' },
  fields: ['start'],
  execute: ({ start }, out) => out.emit({ start }),
});

function through(middle, ...scripts) {
  return testTopology(
    topology('time', (t) => {
      const source = t.spout('source', timedSpout(['at'], scripts, 'silent'), {
        parallelism: scripts.length,
      });
      const batches = t.bolt('middle', middle, { inputs: [source.shuffle()] });
      t.bolt('windows', counter, { inputs: [batches.shuffle()] });
    }),
  );
}

/** A second of event time in every `everyMs`, from `afterMs` on. */
const steps = (count, { from = 0, afterMs = 0, everyMs = 100 } = {}) =>
  range(count).map((n) => [afterMs + n * everyMs, { at: from + n * 1000 }]);

describe.each(Object.keys(batchers))('behind a bolt that %s and batches in execute and tick,', (kind) => {
  test.each([
    [
      'lags, and fills every other batch',
      2,
      steps(50).map(([ms, tuple], n) => [ms + (n % 2 ? 10 : 70), tuple]),
    ],
    ['starts late', 100, steps(50, { afterMs: 2900 })],
  ])('the tuples of a spout task that %s are not late', async (_, size, slow) => {
    const run = await through(batchers[kind](size), steps(50, { from: 500_000, afterMs: 40 }), slow);
    await run.advance('7s');
    expect(await run.deadLetters()).toEqual([]);
    expect(run.output('windows')).toContainEqual({ start: 0 });
  });

  test.each([
    [
      'full batches give way to ticks',
      [...range(4).map(() => [0, { at: 0 }]), ...steps(16, { afterMs: 100, everyMs: 450 })],
    ],
    [
      'ticks give way to full batches',
      [
        [0, { at: 0 }],
        ...steps(16, { afterMs: 1000, everyMs: 450 }).flatMap((step) => range(4).map(() => step)),
      ],
    ],
  ])('event time goes on when %s', async (_, script) => {
    const run = await through(batchers[kind](4), script);
    await run.advance('9s');
    expect(run.output('windows')).toEqual([{ start: 0 }]);
  });
});

test('a bolt that ticks for another reason does not delay the event time of a lone spout task', async () => {
  const relay = bolt({
    fields: ['at'],
    tickEvery: '1s',
    tick() {},
    execute: (tuple, out) => out.emit(tuple),
  });
  const run = await through(relay, steps(11, { everyMs: 1 }));
  await run.advance('2s');
  expect(run.output('windows')).toEqual([{ start: 0 }]);
});
