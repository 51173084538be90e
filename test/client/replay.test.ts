import { bolt } from 'natstorm';
import { expect, test } from 'vitest';
import { hashKey } from '../../src/values/key-hash.js';
import { LocalRig, NAME, numbers, range, sink, sorted } from '../support/local-rig.js';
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

test('without checkpoints few letters are under way at once, and all stay if the workers change', async () => {
  const letters = Array.from({ length: 200 }, (_, index) => letter(`l${index}`));
  const { client, clock, heard, write, track } = await stageLetters(letters, () => {});
  const replaying = track(client.deadLetters.replay('demo'));
  await clock.advance(5000);
  await write({ generation: 2 });
  const { replayed, stayed } = await replaying.result(1000);
  expect([heard.length, replayed, stayed.length]).toEqual([128, 0, 200]);
  expect(await client.deadLetters.list('demo')).toHaveLength(200);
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

test('large letters are bounded by their bytes', async () => {
  const word = 'x'.repeat(900_000);
  const letters = range(50).map((n) => letter(`l${n}`, { tuple: { n, word } }));
  const { client, clock, heard, track } = await stageLetters(letters, () => {});
  track(client.deadLetters.replay('demo'));
  await clock.advance(5000);
  expect(heard).toHaveLength(Math.floor((32 * 2 ** 20) / 900_000));
});

test.each(['stop', 'signal'])(
  'after its %s, a replay sends no more, and removes what it sent',
  async (option) => {
    const replies = [];
    const letters = range(200).map((n) => letter(`l${n}`));
    const { client, clock, track } = await stageLetters(letters, (_request, reply) => replies.push(reply));
    const stopping = new AbortController();
    const replaying = track(client.deadLetters.replay('demo', { [option]: stopping.signal }));
    await clock.advance(1000);
    stopping.abort();
    await clock.advance(1000);
    expect(replaying.settled).toBe(option === 'signal');
    for (const reply of replies) reply({ ok: true });
    await clock.advance(1000);
    expect([replaying.settled, replies.length]).toEqual([true, 128]);
    expect(await client.deadLetters.list('demo')).toHaveLength(72);
  },
);

/** `first` rejects what `faults.first` matches, `second` likewise, and the sink writes while it is up. */
async function rejecting(count: number, checkpointed: boolean) {
  const rig = new LocalRig();
  const faults = { first: (_n) => true, second: (_n) => false, sinkDown: false };
  const written = [];
  const step = (name) =>
    bolt({ fields: ['n'], execute: ({ n }, out) => (faults[name](n) ? out.reject('no') : out.emit({ n })) });
  const commit = ({ tuples }) => {
    if (faults.sinkDown) throw new Error('down');
    written.push(...tuples.map(({ n }) => n));
  };
  const last = bolt(checkpointed ? { commit } : { execute: (tuple) => commit({ tuples: [tuple] }) });
  await rig.chain(numbers(count, { end: false }), step('first'), step('second'), last);
  await rig.advance(3000);
  expect((await rig.status()).deadLetters).toBe(count);
  faults.first = () => false;
  return { rig, faults, written, replay: () => rig.client.deadLetters.replay(NAME) };
}

test('under checkpoints, thousands of letters take one round of checkpoints', async () => {
  const { rig, written, replay } = await rejecting(3000, true);
  const before = (await rig.status()).checkpoint.number;
  expect(await rig.drive(replay())).toEqual({ replayed: 3000, cameBack: 0, downstream: 0, stayed: [] });
  const { checkpoint, deadLetters } = await rig.status();
  expect(checkpoint.number - before).toBeLessThanOrEqual(3);
  expect([sorted(written), deadLetters]).toEqual([range(3000), 0]);
});

test('under checkpoints, a letter stays until the sink has written what came of it', async () => {
  const { rig, faults, written, replay } = await rejecting(5, true);
  faults.sinkDown = true;
  const replaying = replay();
  await rig.advance(30_000);
  expect(await rig.deadLetters()).toHaveLength(5);
  faults.sinkDown = false;
  expect((await rig.drive(replaying)).replayed).toBe(5);
  expect([sorted(written), await rig.deadLetters()]).toEqual([range(5), []]);
});

test.each([true, false])(
  'letters that are given up on again are counted (checkpoints: %s)',
  async (checkpointed) => {
    const { rig, faults, written, replay } = await rejecting(10, checkpointed);
    faults.first = (n) => n < 3;
    faults.second = (n) => n < 5;
    expect(await rig.drive(replay())).toEqual({ replayed: 10, cameBack: 3, downstream: 2, stayed: [] });
    expect([sorted(written), (await rig.deadLetters()).length]).toEqual([[5, 6, 7, 8, 9], 5]);
  },
);
