import { bolt, spout, topology } from 'natstorm';
import { testTopology } from 'natstorm/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { DeadLetters } from '../../src/cluster/stores/dead-letters.js';
import { LocalRig, NAME, range, sink, sorted } from '../support/local-rig.js';

/** Emits the numbers below `count`, but rejects each tenth. */
function picky(count: number, { end = true } = {}) {
  return spout({
    fields: ['n'],
    open: (task) => ({ next: task.position ?? 0 }),
    nextTuple(out, self) {
      if (self.next >= count) return end ? out.end() : undefined;
      const n = self.next++;
      if (n % 10 === 0) out.reject(`${n} is round`, { place: n });
      else out.emit({ n });
    },
    position: (self) => self.next,
  });
}

const places = (letters) => letters.map(({ tuple }) => tuple.place);
const tens = (count: number) => range(count).map((n) => n * 10);

/** Makes the dead-letter store refuse everything until the returned function is called. */
function breakStore() {
  const add = vi.spyOn(DeadLetters.prototype, 'add').mockRejectedValue(new Error('the store is down'));
  onTestFinished(() => add.mockRestore());
  return () => add.mockRestore();
}

describe.each(['at-least-once', 'exactly-once', 'at-most-once'])('a spout that rejects, %s', (guarantee) => {
  const into = (source, last, options?) => (t) =>
    void t.bolt('sink', last, { inputs: [t.spout('source', source, options).shuffle()] });

  it('has stored its letters, in order, when the topology completes', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    await rig.complete(into(picky(991), got.bolt), { guarantee });
    const letters = await rig.deadLetters();
    expect(places(letters)).toEqual(tens(100));
    expect(letters[1]).toMatchObject({ component: 'source', tuple: { place: 10 }, error: '10 is round' });
    expect(got.ns()).toEqual(range(991).filter((n) => n % 10 !== 0));
  });

  it('loses no letter to a crash while the store is down', async () => {
    const rig = new LocalRig();
    const mend = breakStore();
    await rig.submit(into(picky(100), sink().bolt, { rate: '20/s' }), { guarantee });
    await rig.advance(3000);
    await rig.crash('source');
    mend();
    await rig.wait();
    expect(sorted(places(await rig.deadLetters()))).toEqual(tens(10));
  });

  it('works under natstorm/testing', async () => {
    const run = await testTopology(topology('picky', into(picky(15), sink().bolt), { guarantee }));
    await run.end();
    expect(places(await run.deadLetters())).toEqual([0, 10]);
  });
});

it('stores each letter once under checkpoints, whenever the crashes come', async () => {
  const rig = new LocalRig();
  await rig.submit(
    (t) =>
      t.bolt('sink', sink().bolt, { inputs: [t.spout('source', picky(1000), { rate: '100/s' }).shuffle()] }),
    { guarantee: 'exactly-once' },
  );
  for (const ms of [1500, 3700]) {
    await rig.advance(ms);
    await rig.crash('source');
  }
  await rig.wait();
  expect(sorted(places(await rig.deadLetters()))).toEqual(tens(100));
});

it('stops reading while its letters cannot be stored', async () => {
  const [rig, got] = [new LocalRig(), sink()];
  const mend = breakStore();
  await rig.chain(picky(1000), got.bolt);
  await rig.advance(5000);
  expect(got.ns().at(-1)).toBe(309);
  mend();
  await rig.wait();
  expect(await rig.deadLetters()).toHaveLength(100);
});

it('leaves the letter in the store at a replay, and says why', async () => {
  const rig = new LocalRig();
  await rig.chain(picky(1, { end: false }), sink().bolt);
  await rig.advance(1000);
  expect(await rig.drive(rig.client.deadLetters.replay(NAME))).toMatchObject({
    replayed: 0,
    stayed: [{ component: 'source', reason: expect.stringContaining('before it was a tuple') }],
  });
  expect(await rig.deadLetters()).toHaveLength(1);
});

it.each([
  [undefined, 'no record'],
  [{ cause: new Error('x') }, 'an instance of Error'],
  [{ text: 'x'.repeat(1_000_001) }, 'over 1000000 bytes'],
])('fails the topology over a record that cannot be stored (%#)', async (record, complaint) => {
  const source = spout({ fields: ['n'], nextTuple: (out) => out.reject('bad', record) });
  const ignore = bolt({ execute() {} });
  await expect(
    new LocalRig().complete((t) => t.bolt('sink', ignore, { inputs: [t.spout('source', source).shuffle()] })),
  ).rejects.toThrow(complaint);
});

it.each(['at-least-once', 'exactly-once'])(
  "tells a spout's caller of a failure before the ack, %s",
  async (guarantee) => {
    const rig = new LocalRig();
    const heard = [];
    const source = spout({
      fields: ['who'],
      rewindable: false,
      open: () => ['ann', 'bob', 'nobody'],
      nextTuple: (out, waiting) =>
        waiting[0] ? out.emit({ who: waiting[0] }, { id: waiting.shift() }) : out.end(),
      ack: (who) => heard.push(`${who} is done`),
      caller: {
        field: 'who',
        async tell(who, reason) {
          await rig.sleep(3000);
          return who !== 'nobody' && heard.push(`${who}: ${reason}`) > 0;
        },
      },
    });
    const relay = bolt({ fields: ['who'], execute: (tuple, out) => out.emit(tuple) });
    const fussy = bolt({
      execute({ who }) {
        if (who !== 'ann') throw new Error('not Ann');
      },
    });
    await rig.complete(
      (t) => {
        const relayed = t.bolt('relay', relay, { inputs: [t.spout('source', source).shuffle()] });
        t.bolt('fussy', fussy, { inputs: [relayed.shuffle()] });
      },
      { guarantee },
    );
    expect(heard.filter((line) => line.startsWith('bob'))).toEqual(['bob: not Ann', 'bob is done']);
    expect(await rig.deadLetters()).toMatchObject([{ tuple: { who: 'nobody' } }]);
  },
);
