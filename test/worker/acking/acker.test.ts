import fc from 'fast-check';
import { expect, test } from 'vitest';
import { seededRandom } from '../../../src/platform/random.js';
import { PendingTrees } from '../../../src/worker/delivery/acking/acker.js';

function treesOf(acker: PendingTrees) {
  const outcomes: string[] = [];
  const open = (name: unknown) =>
    acker.open({
      done: () => outcomes.push(`${name} done`),
      failed: ({ reason, lost }) => outcomes.push(`${name} ${lost ? 'lost' : 'failed'}: ${reason}`),
    });
  return { outcomes, open };
}

test('each tree is done exactly at its last ack, in whatever order the acks come', () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 6 }), { maxLength: 200, size: 'max' });
  const property = fc.property(sizes, fc.nat(), (sizes, seed) => {
    const [acker, random] = [new PendingTrees(), seededRandom(seed)];
    const { outcomes, open } = treesOf(acker);
    const acks = [];
    const expected: string[] = [];
    const ackOne = () => {
      const [{ tree, root, high, low }] = acks.splice(Math.floor(random.fraction() * acks.length), 1);
      acker.xor(root, high, low);
      if (!acks.some((ack) => ack.tree === tree)) expected.push(`${tree} done`);
      expect(outcomes.length).toBe(expected.length);
    };
    sizes.forEach((size, tree) => {
      const root = open(tree);
      const edges = Array.from({ length: size }, () => [random.int32(), random.int32()]);
      acker.xor(root, ...edges[0]);
      // Each tuple's ack brings in the edge of its child.
      edges.forEach(([high, low], at) => {
        const [childHigh, childLow] = edges[at + 1] ?? [0, 0];
        acks.push({ tree, root, high: high ^ childHigh, low: low ^ childLow });
      });
      ackOne();
    });
    while (acks.length > 0) ackOne();
    expect(outcomes).toEqual(expected);
    expect(acker.size).toBe(0);
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test('both halves of an id count', () => {
  const acker = new PendingTrees();
  const { outcomes, open } = treesOf(acker);
  const root = open('a');
  acker.xor(root, 1, 2);
  acker.xor(root, 1, 0);
  expect(outcomes).toEqual([]);
  acker.xor(root, 0, 2);
  expect(outcomes).toEqual(['a done']);
});

test('a tree fails once, and its late acks and fails touch no later tree', () => {
  const acker = new PendingTrees();
  const { outcomes, open } = treesOf(acker);
  const old = open('old');
  function failOld() {
    acker.remove(old)?.failed({ reason: 'no' });
    acker.xor(old, 5, 5);
  }
  acker.xor(old, 5, 5);
  failOld();
  expect(outcomes.splice(0)).toEqual(['old failed: no']);
  for (let tree = 0; tree < 1000; tree++) {
    const root = open(tree);
    acker.xor(root, 5, 5);
    failOld();
    expect(outcomes).toEqual([]);
    acker.xor(root, 5, 5);
    expect(outcomes.splice(0)).toEqual([`${tree} done`]);
  }
});

test('abandoning fails the pending trees oldest first', () => {
  const acker = new PendingTrees();
  const { outcomes, open } = treesOf(acker);
  for (let tree = 0; tree < 100; tree++) acker.xor(open(tree), tree % 30 === 0 ? 1 : 0, 0);
  outcomes.length = 0;
  acker.abandon('gone');
  expect(outcomes).toEqual([0, 30, 60, 90].map((tree) => `${tree} lost: gone`));
  expect(acker.size).toBe(0);
});
