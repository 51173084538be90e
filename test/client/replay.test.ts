import { bolt } from 'natstorm';
import { expect, test } from 'vitest';
import { hashKey } from '../../src/api/key-hash.js';
import { LocalRig, NAME, numbers, range, sink } from '../support/local-rig.js';
import { letter, stage } from './staged-cluster.js';

async function stageLetters(letters, answer) {
  const staged = await stage();
  const { cluster, write } = staged;
  await write();
  for (const one of letters) await cluster.deadLetters.add(one);
  const heard = [];
  cluster.actors.spawn(cluster.addresses.worker('w1'), (request, reply) => {
    heard.push(request);
    answer(request, reply);
  });
  return { ...staged, heard };
}

test("letters go in order to their keys' tasks, and only those processed are removed", async () => {
  const letters = [letter('a'), letter('b'), letter('c', { component: 'gone' }), letter('d')];
  const { client, heard, track } = await stageLetters(letters, ({ tuple }, reply) =>
    reply(tuple.word === 'b' ? { ok: false, error: 'it is draining' } : { ok: true }),
  );
  const { replayed, stayed } = await track(client.deadLetters.replay('demo')).result();
  expect(heard.map(({ tuple, task }) => [tuple.word, task])).toEqual(
    ['a', 'b', 'd'].map((word) => [word, 2 + (hashKey([word], 0, [0]) % 4)]),
  );
  expect(replayed).toBe(2);
  expect(Object.fromEntries(stayed.map(({ id, reason }) => [id, reason]))).toEqual({
    b: 'it is draining',
    c: 'the topology no longer has a bolt "gone" that reads "words"',
  });
  expect((await client.deadLetters.list('demo')).map(({ id }) => id)).toEqual(['b', 'c']);
});

test('few letters are under way at once, and all stay if the workers change', async () => {
  const letters = Array.from({ length: 100 }, (_, index) => letter(`l${index}`));
  const { client, clock, heard, write, track } = await stageLetters(letters, () => {});
  const replaying = track(client.deadLetters.replay('demo'));
  await clock.advance(5000);
  await write({ generation: 2 });
  const { replayed, stayed } = await replaying.result(1000);
  expect([heard.length, replayed, stayed.length]).toEqual([16, 0, 100]);
  expect(await client.deadLetters.list('demo')).toHaveLength(100);
});

test('a topology that is not active takes no letters', async () => {
  const { client, write } = await stageLetters([letter('a')], () => {});
  await write({ wanted: 'inactive' });
  await expect(client.deadLetters.replay('demo')).rejects.toThrow('is inactive');
});

test("a completed topology's refusal names the steps that get its dead letters processed", async () => {
  const rig = new LocalRig();
  const run = (step) =>
    rig.complete((t) => void t.bolt('step', step, { inputs: [t.spout('source', numbers(5)).shuffle()] }));
  const faulty = bolt({ execute: ({ n }, out) => (n === 3 ? out.reject('three') : undefined) });
  expect((await run(faulty)).deadLetters).toBe(1);
  await expect(rig.drive(rig.client.deadLetters.replay(NAME))).rejects.toThrow(
    'run "natstorm dead-letters test --purge", and then submit the corrected code',
  );

  await rig.drive(rig.client.deadLetters.purge(NAME));
  const corrected = sink();
  await run(corrected.bolt);
  expect([corrected.ns(), await rig.deadLetters()]).toEqual([range(5), []]);
});
