import { windowedBolt } from 'natstorm';
import { expect, test } from 'vitest';
import { LocalRig, NAME } from '../../support/local-rig.js';
import { timedSpout } from '../../support/timed-spout.js';

test('replaying a late tuple does not hold event time back', async () => {
  const rig = new LocalRig();
  const starts = [];
  const script = [
    [0, { at: 15_000 }],
    [3000, { at: 1 }],
    [20_000, { at: 25_000 }],
  ];
  await rig.chain(
    timedSpout(['at'], [script], 'silent'),
    windowedBolt({
      window: { length: '10s' },
      time: { field: 'at' },
      execute: ({ start }) => starts.push(start),
    }),
  );
  await rig.advance(6000);
  expect(await rig.deadLetters()).toHaveLength(1);
  await rig.drive(rig.client.deadLetters.replay(NAME));
  await rig.advance(20_000);
  expect(starts).toEqual([10_000]);
});
