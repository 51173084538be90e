import { describe, expect, test } from 'vitest';
import { created } from '../../src/cluster/transitions.js';
import {
  acceptedRelease,
  afterAttempt,
  afterReading,
  decide,
  firstMemory,
} from '../../src/replica/decisions.js';
import { identify, oneOffsOf } from '../../src/replica/release.js';

const [v1, v2, v3] = [1, 2, 3].map((number) => ({ id: `v${number}`, number }));
const NOW = 1_000_000;
const error = { message: 'no database' };

const version = (release) => ({ submission: release.id, wantedWorkers: 1, parallelism: [], release });
function running(release, changes = {}) {
  const run = { name: 'job', run: 'run', submittedAt: 0, epoch: 1 };
  const workers = [{ supervisor: 'a', slot: 0, executors: [] }];
  return { ...created(run, version(release), workers), started: true, ...changes };
}
const draining = (from, to) => running(from, { move: { id: 'move', workers: [], update: version(to) } });
const switching = (from, to, outcome?) =>
  running(to, { started: false, fallback: { ...version(from), workers: [], started: true, outcome } });
const reverted = (to, from, request = 'request') =>
  running(to, { deployment: { request, action: 'update', release: from.id, error } });
const failed = (release, started = true) => running(release, { started, outcome: { kind: 'failed', error } });
const killed = (release) =>
  running(release, { wanted: 'killed', outcome: { kind: 'killed' }, remains: 'kept' });
const completed = (release) => running(release, { outcome: { kind: 'completed' } });

/** What a replica with release 2 decides after it has read these records in turn. */
function after(...records) {
  let memory = firstMemory(records[0]);
  for (const record of records) memory = afterReading(memory, v2, record);
  const highestAccepted = Math.max(...records.map((record) => (record ? acceptedRelease(record).number : 0)));
  return decide(v2, records.at(-1), { ...memory, highestAccepted }, NOW);
}

describe('a replica with release 2', () => {
  test.each([
    ['there is no job', [undefined]],
    ['release 1 runs', [running(v1)]],
    ['release 1 has completed', [completed(v1)]],
    ['release 1 has failed', [failed(v1)]],
    ['it starts after its release has failed', [failed(v2)]],
    ['release 1 was killed', [killed(v1)]],
    ['it starts after a failed update', [reverted(v1, v2)]],
    ['a later release has failed to start', [running(v1), reverted(v1, v3)]],
    ['its update failed, and the job has since been purged', [running(v1), reverted(v1, v2), undefined]],
  ])('deploys when %s', (_case, records) => {
    expect(after(...records)).toMatchObject({ state: 'waiting', deploy: true });
  });

  test.each([
    ['its release runs', [running(v2)], 'ready', 'runs release 2'],
    ['its release is paused', [running(v2, { wanted: 'inactive' })], 'ready', 'runs release 2'],
    ['its release has completed', [completed(v2)], 'ready', 'runs release 2'],
    ['its release has yet to start', [running(v2, { started: false })], 'waiting', 'starting'],
    ['its release does not fit', [running(v2, { shortage: 'no GPU' })], 'blocked', 'no GPU'],
    ['release 1 drains for it', [draining(v1, v2)], 'waiting', 'updating'],
    ['its release may yet be reverted', [switching(v1, v2)], 'waiting', 'updating'],
    ['its release is being resumed', [switching(v2, v2, { kind: 'killed' })], 'waiting', 'starting'],
    ['release 1 is moving', [running(v1, { move: { id: 'm', workers: [] } })], 'waiting', 'rebalancing'],
    ['release 1 is being killed', [running(v1, { wanted: 'killed' })], 'waiting', 'killing'],
    ['it restarts as release 3 is asked for', [draining(v2, v3)], 'ready', 'runs release 2'],
    ['it restarts as release 3 starts', [switching(v2, v3)], 'ready', 'runs release 2'],
    ['release 3 has failed to start', [reverted(v2, v3)], 'ready', 'runs release 2'],
    ['release 3 has taken over from it', [running(v2), running(v3)], 'ready', 'release 3 has replaced'],
    ['it starts after release 3', [running(v3)], 'blocked', 'a new --revision'],
    ['it starts after release 3 has failed', [failed(v3)], 'blocked', 'a new --revision'],
    ['it starts after release 3 was killed', [killed(v3)], 'blocked', 'a new --revision'],
    ['its update has failed', [running(v1), reverted(v1, v2)], 'blocked', 'did not start: no database'],
    ['its update has failed again', [reverted(v1, v2), reverted(v1, v2, 'next')], 'blocked', 'no database'],
    ['release 3 fails after it', [running(v1), reverted(v1, v2), reverted(v1, v3)], 'blocked', 'no database'],
    [
      "a peer's later try has worked",
      [running(v1), reverted(v1, v2), running(v2)],
      'ready',
      'runs release 2',
    ],
    ['its job fails', [running(v2), failed(v2)], 'blocked', 'failed: no database'],
    ['its job is killed', [running(v2), killed(v2)], 'blocked', 'killed'],
    ['it starts after a kill', [killed(v2)], 'blocked', 'a new --revision'],
    ['its job is purged', [running(v2), undefined], 'blocked', 'killed'],
    ['release 3 is purged', [running(v3), undefined], 'blocked', 'killed'],
  ])('does not deploy when %s', (_case, records, state, reason) => {
    expect(after(...records)).toEqual({ state, reason: expect.stringContaining(reason) });
  });

  test.each([
    ['a refusal', running(v1), 'it would orphan state', 'release 2 is refused: it would orphan state'],
    ['a failure before any tuple', failed(v2, false), undefined, 'no database; it will be tried again'],
  ])('tries again after %s, ever less often', (_case, record, refusal, reason) => {
    let memory = {};
    for (const waitMs of [2000, 4000, 8000]) {
      memory = afterAttempt(memory, record, refusal, NOW);
      const blocked = { state: 'blocked', reason: expect.stringContaining(reason) };
      expect(decide(v2, record, memory, NOW + waitMs - 1)).toEqual({ ...blocked, deploy: false });
      expect(decide(v2, record, memory, NOW + waitMs)).toEqual({ ...blocked, deploy: true });
    }
    expect(decide(v2, undefined, memory, NOW).deploy).toBe(true);
  });
});

describe('one-off options', () => {
  /** The options that go with the last of these releases, each of which took over from the one before. */
  function applied(...codes) {
    let [running, options] = [undefined, undefined];
    for (const code of codes)
      ({ options, ...running } = oneOffsOf({ graph: {}, ...code }, running && { release: running }));
    return options;
  }
  const [a, b, c] = ['a', 'b', 'c'].map((fingerprint) => ({ fingerprint }));
  const [drop, rewind, from] = [{ dropState: ['carts'] }, { rewind: ['clicks'] }, { from: 'file' }];

  test.each([
    ['a new run has nothing to reset', [{ ...a, ...drop }], {}],
    ['a savepoint has', [{ ...a, ...drop, ...from }], { ...drop, ...from }],
    ['a job passes a savepoint over', [a, { ...b, ...drop, ...from }], drop],
    ['one that stays is not repeated', [a, { ...b, ...drop }, { ...c, ...drop }], {}],
    ['nor when another is added', [a, { ...b, ...drop }, { ...c, ...drop, ...rewind }], rewind],
    ['nor by a rollback', [a, { ...b, ...drop }, c, { ...b, ...drop, revision: 'back' }], {}],
    ['one that is given anew is', [{ ...a, ...drop }, b, { ...c, ...drop }], drop],
  ])('%s', (_case, codes, expected) => expect(applied(...codes)).toEqual(expected));

  test('a job that was submitted takes them too', () => {
    expect(oneOffsOf({ graph: {}, ...a, ...drop, ...from }, { release: undefined }).options).toEqual(drop);
  });
});

test('a release is its code, graph, args, revision and resets, in any order and any folder', () => {
  const code = { fingerprint: 'f', graph: {}, args: { a: '1', b: '2' }, rewind: ['x', 'y'], folder: '/a' };
  const idOf = (changes) => identify({ ...code, ...changes });
  expect(idOf({ args: { b: '2', a: '1' }, rewind: ['y', 'x'], folder: '/b' })).toBe(idOf({}));
  const others = [
    {},
    { fingerprint: 'g' },
    { graph: { a: 1 } },
    { args: {} },
    { revision: '2' },
    { rewind: [] },
  ];
  expect(new Set(others.map(idOf)).size).toBe(others.length);
});
