import { bolt } from 'natstorm';
import { expect, test } from 'vitest';
import { LocalRig, range } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

const KEYS = 40;

/** Keeps each key for 10 s, and looks it up after 9 s. What it finds goes to a bolt so slow that timers queue. */
async function remembering(settings) {
  const rig = new LocalRig();
  const found = new Map();
  const tuples = [...range(KEYS).map((key) => ({ key, at: 0 })), { key: null, at: 60_000 }];
  const remember = bolt({
    ...settings,
    fields: ['key', 'value'],
    prepare: (task) => ({ timers: task.timers, kept: task.state('kept', { ttl: '10s' }) }),
    execute({ key }, _out, { timers, kept }) {
      if (key === null) return;
      kept.set(key, 'kept');
      timers.set(key, timers.now() + 9000);
    },
    onTimer: ({ key }, out, { kept }) => out.emit({ key, value: kept.get(key) }),
  });
  await rig.chain(
    timedSpout(['key', 'at'], [tuples.map((tuple) => [0, tuple])], 'silent'),
    remember,
    bolt({ execute: ({ key, value }) => rig.sleep(200).then(() => found.set(key, value)) }),
  );
  return { rig, found };
}

const drains = {
  deactivate: async (rig) => (await rig.deactivate(), await rig.advance(5000), rig.activate()),
  rebalance: (rig) => rig.rebalance({ workers: 2 }),
};

test.each([
  ['event time', 'deactivate', { time: { field: 'at' } }],
  ['event time', 'rebalance', { time: { field: 'at' } }],
  ['the clock', 'deactivate', {}],
  ['the clock', 'rebalance', {}],
])('timers on %s that a %s holds up find what was alive at their time', async (_, drain, settings) => {
  const { rig, found } = await remembering(settings);
  await rig.until(() => found.size > 0);
  await drains[drain](rig);
  await rig.until(() => found.size === KEYS);
  expect([...found.values()]).toEqual(range(KEYS).map(() => 'kept'));
});

test('what a clock timer sets when it is overdue lasts for its whole ttl', async () => {
  const rig = new LocalRig();
  const seen = [];
  const marker = bolt({
    prepare: (task) => ({ timers: task.timers, marks: task.state('marks', { ttl: '10s' }) }),
    execute(_tuple, _out, { timers, marks }) {
      seen.push(marks.has('fired'));
      timers.set('once', timers.now() + 2000);
    },
    onTimer: (_timer, _out, { marks }) => void marks.set('fired', true),
  });
  const script = [0, 25_000, 60_000].map((afterMs) => [afterMs, { n: 0 }]);
  await rig.chain(timedSpout(['n'], [script], 'silent'), marker);
  await rig.until(() => seen.length === 1);
  await rig.deactivate();
  await rig.advance(20_000);
  await rig.activate();
  await rig.until(() => seen.length === 3);
  expect(seen).toEqual([false, true, false]);
});
