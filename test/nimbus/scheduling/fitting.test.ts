import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { GB } from '../../../src/values/size.js';
import { amountOf } from '../../../src/cluster/demand.js';
import { slotName } from '../../../src/cluster/stores/topology-record.js';
import { movedComponents, reschedule } from '../../../src/nimbus/scheduling/rescheduler.js';
import { repair, schedule } from '../../../src/nimbus/scheduling/scheduler.js';
import { shortageOf } from '../../../src/nimbus/scheduling/shortage.js';

const provision = ({ cpu = 0, gb = 0, tags = [] }) => ({ cpu, memoryBytes: gb * GB, tags });
const roomsOf = (hosts) =>
  Object.entries(hosts).map(([supervisor, { slots = 2, ...offer }]) => ({
    supervisor,
    taken: 0,
    free: Array.from({ length: slots }, (_, slot) => slot),
    spare: provision({ cpu: 4, gb: 4, ...offer }),
  }));
const demandOf = (needs) => new Map(Object.entries(needs).map(([name, need]) => [name, provision(need)]));
/** One executor for each letter. */
const executorsOf = (components) =>
  Array.from(components, (component, index) => ({ component, tasks: [index + 1] }));
const picture = (placements) =>
  placements.map((p) => `${slotName(p)} ${p.executors.map((e) => e.component).join('')}`).join(', ');
const again = (current, executors, workers, available, demand, pinned = '') =>
  reschedule({
    current,
    executors,
    workers,
    available,
    demand,
    pinned: new Set(pinned),
    reluctant: new Set(),
    slotPolicy: () => 'open',
  });
const gpu = { tags: ['gpu'] };

describe('a first assignment with needs', () => {
  it.each([
    [
      'is the plain round-robin where all fits',
      'sbbb',
      2,
      { A: {}, B: {} },
      { b: { cpu: 1 } },
      'A:0 sb, B:0 bb',
    ],
    ['skips a host without the tag', 'sbbb', 2, { A: {}, B: gpu }, { b: gpu }, 'A:0 s, B:0 bbb'],
    [
      'skips a host that is full',
      'bbbbbb',
      3,
      { A: { cpu: 1 }, B: {}, C: {} },
      { b: { cpu: 1 } },
      'A:0 b, B:0 bbb, C:0 bb',
    ],
    ['counts memory', 'bbb', 2, { A: { gb: 1 }, B: {} }, { b: { gb: 1 } }, 'A:0 b, B:0 bb'],
    [
      'finds the one host for a single worker',
      'sb',
      1,
      { A: gpu, B: { ...gpu, gb: 9 } },
      { s: { gb: 3 }, b: { ...gpu, gb: 3 } },
      'B:0 sb',
    ],
    [
      'has all its workers on the hosts that suit',
      'bbb',
      3,
      { A: {}, B: { ...gpu, slots: 3 } },
      { b: gpu },
      'B:0 b, B:1 b, B:2 b',
    ],
    [
      'fits ten tenths in one core',
      'bbbbbbbbbb',
      1,
      { A: { cpu: 1 } },
      { b: { cpu: 0.1 } },
      'A:0 bbbbbbbbbb',
    ],
    [
      'leaves the only tagged host to those that need it',
      'sb',
      2,
      { A: { ...gpu, cpu: 1 }, B: {} },
      { s: { cpu: 1 }, b: { ...gpu, cpu: 1 } },
      'A:0 b, B:0 s',
    ],
  ])('%s', (_, components, workers, hosts, needs, expected) => {
    expect(picture(schedule(executorsOf(components), workers, roomsOf(hosts), demandOf(needs)))).toBe(
      expected,
    );
  });

  it.each([
    [gpu, '"b" needs a supervisor tagged "gpu", and none has a free slot: start one with --tag gpu'],
    [
      { cpu: 1, gb: 6 },
      '"b" needs 1 CPU and 6 GB, and of the supervisors with a free slot, B has the most left, 4 CPUs and 5 GB',
    ],
    [{ cpu: 3 }, '"b" needs 3 CPUs, and the supervisors have room for 2 of its 3'],
    [{ cpu: 2 }, 'spread over 2 hosts, which takes a worker on each: give it --workers 2'],
  ])('is empty for %j, and there is a reason', (b, reason) => {
    const problem = [executorsOf('sbbb'), 1, roomsOf({ A: {}, B: { gb: 5 } }), demandOf({ b })];
    expect(schedule(...problem)).toEqual([]);
    expect(shortageOf(...problem)).toContain(reason);
  });
});

describe('any assignment with needs', () => {
  const tags = fc.subarray(['x', 'y']);
  const hosts = fc.dictionary(
    fc.constantFrom(...'ABCDE'),
    fc.record({
      slots: fc.nat(3),
      cpu: fc.integer({ min: 1, max: 9 }),
      gb: fc.integer({ min: 1, max: 9 }),
      tags,
    }),
    { minKeys: 2 },
  );
  const need = fc.record({
    cpu: fc.constantFrom(0, 0.5, 1, 2),
    gb: fc.nat(2),
    tags: fc.oneof(fc.constant([]), tags),
  });
  const context = fc.record({
    executors: fc
      .array(fc.constantFrom(...'stuv'), { minLength: 1, maxLength: 12 })
      .map((all) => executorsOf(all.sort())),
    needs: fc.record({ t: need, u: need, v: need }, { requiredKeys: [] }),
    available: hosts.map(roomsOf),
    workers: fc.integer({ min: 1, max: 7 }),
    later: fc.integer({ min: 1, max: 7 }),
  });
  /** The test returns the assignment that it checked. Many must be more than empty. */
  function check(test) {
    let placed = 0;
    const property = fc.property(context, ({ needs, ...rest }) => {
      const present = Object.entries(needs).filter(([name]) =>
        rest.executors.some((e) => e.component === name),
      );
      if (test({ ...rest, demand: demandOf(Object.fromEntries(present)) }).length > 0) placed++;
    });
    fc.assert(property, { seed: 1, numRuns: 600 });
    expect(placed).toBeGreaterThan(150);
  }

  function expectLegal(placements, { executors, available, demand }, workers) {
    if (placements.length === 0) return placements;
    expect(placements.flatMap((p) => p.executors).sort((a, b) => a.tasks[0] - b.tasks[0])).toEqual(executors);
    expect(new Set(placements.map(slotName)).size).toBe(placements.length);
    expect(placements.length).toBeLessThanOrEqual(workers);
    for (const { supervisor, slot, executors } of placements) {
      const { free, spare } = available.find((room) => room.supervisor === supervisor);
      const used = amountOf(
        placements.filter((p) => p.supervisor === supervisor).flatMap((p) => p.executors),
        demand,
      );
      const tags = executors.flatMap(({ component }) => demand.get(component)?.tags ?? []);
      const fits =
        used.cpu <= spare.cpu &&
        used.memoryBytes <= spare.memoryBytes &&
        tags.every((tag) => spare.tags.includes(tag));
      expect({ fits, free: free.includes(slot), busy: executors.length > 0 }).toEqual({
        fits: true,
        free: true,
        busy: true,
      });
    }
    return placements;
  }

  it('fits, or has a reason', () => {
    check((given) => {
      const { executors, workers, available, demand } = given;
      const placements = schedule(executors, workers, available, demand);
      if (placements.length === 0 && available.some(({ free }) => free.length > 0))
        expect(shortageOf(executors, workers, available, demand)).toBeDefined();
      return expectLegal(placements, given, workers);
    });
  });

  it('is the one without needs, if that fits', () => {
    check(({ executors, workers, later, available, demand }) => {
      const ample = available.map((room) => ({
        ...room,
        spare: provision({ cpu: 99, gb: 99, tags: ['x', 'y'] }),
      }));
      const before = schedule(executors, workers, ample, demand);
      expect(before).toEqual(schedule(executors, workers, available));
      expect(again(before, executors, later, ample, demand)).toEqual(
        again(before, executors, later, available),
      );
      return before;
    });
  });

  it('fits after a repair, which moves only what was lost', () => {
    check((given) => {
      const { executors, workers, available, demand } = given;
      const before = schedule(executors, workers, available, demand);
      const lost = before[0]?.supervisor;
      const left = available.filter(({ supervisor }) => supervisor !== lost);
      const after = repair(before, ({ supervisor }) => supervisor === lost, left, demand, workers);
      if (after.length > 0)
        expect([
          ...movedComponents(
            before.filter((p) => p.supervisor !== lost),
            after,
          ),
        ]).toEqual([]);
      return expectLegal(after, { ...given, available: left }, workers);
    });
  });

  it('fits after rescheduling, which leaves what is pinned', () => {
    check((given) => {
      const { executors, workers, later, available, demand } = given;
      const before = schedule(executors, workers, available, demand);
      const after = again(before, executors, Math.max(workers, later), available, demand, 't');
      if (after.length > 0) expect(movedComponents(before, after).has('t')).toBe(false);
      expectLegal(after, given, Math.max(workers, later));
      return expectLegal(again(before, executors, later, available, demand), given, later);
    });
  });

  it('still has a place when it is rescheduled onto the same hosts', () => {
    check(({ executors, workers, available, demand }) => {
      const before = schedule(executors, workers, available, demand);
      expect(again(before, executors, workers, available, demand).length > 0).toBe(before.length > 0);
      return before;
    });
  });

  it('can have 10,000 executors on 1,000 workers', () => {
    const names = Array.from({ length: 1000 }, (_, n) => `c${n}`);
    const executors = executorsOf(names.flatMap((name) => Array(10).fill(name)));
    const demand = demandOf(
      Object.fromEntries(names.map((name, n) => [name, { cpu: 1, ...(n % 4 === 0 && gpu) }])),
    );
    const available = roomsOf(
      Object.fromEntries(
        Array.from({ length: 300 }, (_, n) => [`h${n}`, { slots: 4, cpu: 40, ...(n % 3 === 0 && gpu) }]),
      ),
    );
    const placements = schedule(executors, 1000, available, demand);
    expect(placements).toHaveLength(1000);
    expectLegal(placements, { executors, available, demand }, 1000);
  });
});
