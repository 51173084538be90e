import { bolt, windowedBolt } from 'natstorm';
import { expect, test } from 'vitest';
import { LocalRig, NAME, numbers } from '../../support/local-rig.js';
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

/** Leaves one letter that has been replayed, and is still stored. */
async function cutOffReplay(rig) {
  const faults = { picky: true, sinkDown: true };
  const written = [];
  const check = bolt({
    fields: ['n'],
    execute: ({ n }, out) => (faults.picky ? out.reject('no') : out.emit({ n })),
  });
  const save = bolt({
    commit({ tuples }) {
      if (faults.sinkDown) throw new Error('down');
      written.push(...tuples.map(({ n }) => n));
    },
  });
  await rig.chain(numbers(1, { end: false }), check, save);
  await rig.advance(3000);
  faults.picky = false;
  const replaying = rig.client.deadLetters.replay(NAME);
  await rig.advance(5000);
  await rig.crash('source');
  await rig.drive(replaying);
  faults.sinkDown = false;
  await rig.advance(10_000);
  return written;
}

test('a letter whose replay was cut off counts once when it is replayed again', async () => {
  const rig = new LocalRig();
  const written = await cutOffReplay(rig);
  await rig.drive(rig.client.deadLetters.replay(NAME));
  expect([written, await rig.deadLetters()]).toEqual([[0], []]);
});

test('a letter whose replay meets a damaged file stays, for a later replay', async () => {
  const rig = new LocalRig({ stateCacheBytes: 1 });
  const written = await cutOffReplay(rig);
  for (const [path, bytes] of rig.disk.files) rig.disk.files.set(path, bytes.subarray(0, 10));
  const { stayed } = await rig.drive(rig.client.deadLetters.replay(NAME));
  expect(stayed).toMatchObject([{ reason: expect.stringContaining('try again') }]);
  await rig.advance(10_000);
  await rig.drive(rig.client.deadLetters.replay(NAME));
  expect([written, await rig.deadLetters()]).toEqual([[0], []]);
});
