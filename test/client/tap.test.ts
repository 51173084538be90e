import { expect, test } from 'vitest';
import { LocalRig, NAME, numbers, sink } from '../support/local-rig.js';

test('a tap whose time runs out while it reads the record still takes a sample', async () => {
  const rig = new LocalRig();
  await rig.submit((t) => {
    const source = t.spout('source', numbers(Infinity), { rate: '100/s' });
    t.bolt('sink', sink().bolt, { inputs: [source.shuffle()] });
  });
  const time = new AbortController();
  const tuples = [];
  const tapping = (async () => {
    for await (const tuple of rig.client.tap(NAME, 'source', { signal: time.signal })) tuples.push(tuple);
  })();
  time.abort();
  await rig.drive(tapping);
  expect(tuples).toHaveLength(5);
});
