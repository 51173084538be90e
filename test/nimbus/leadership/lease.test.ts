import { expect, it } from 'vitest';
import { LeaseView } from '../../../src/nimbus/leadership/lease.js';

const lease = (revision: number, holder?: string) => ({ revision, value: { format: 1, holder, token: 't' } });

it.each([
  ['takes an absent lease at once', [[undefined, 0]], 0],
  ['takes a released lease at once', [[lease(7), 0]], 7],
  ['takes up a write of its own that went unanswered', [[lease(7, 'me'), 0]], 7],
  [
    'waits out the term',
    [
      [lease(7, 'other'), 0],
      [lease(7, 'other'), 4999],
    ],
    undefined,
  ],
  [
    'challenges after the term',
    [
      [lease(7, 'other'), 0],
      [lease(7, 'other'), 5000],
    ],
    7,
  ],
  [
    'waits anew after a renewal',
    [
      [lease(7, 'other'), 0],
      [lease(8, 'other'), 6000],
    ],
    undefined,
  ],
  [
    'ignores a stale release',
    [
      [lease(8, 'other'), 0],
      [lease(7), 100],
    ],
    undefined,
  ],
])('a contender %s', (_, reads, expected) => {
  const view = new LeaseView('me', 5000);
  expect(reads.map(([entry, now]) => view.read(entry, now)).at(-1)).toBe(expected);
});

it('leads until 0.8 of the term after sending its last renewal', () => {
  const view = new LeaseView('me', 5000);
  view.won(3, 0, 10);
  view.won(4, 1250, 3000);
  expect([view.epoch(5249), view.epoch(5250)]).toEqual([3, undefined]);
});

it('starts a new epoch after a lapse', () => {
  const view = new LeaseView('me', 5000);
  view.won(3, 0, 10);
  view.won(9, 4500, 4510);
  expect(view.epoch(4510)).toBe(9);
});

it('stops leading on seeing a later holder', () => {
  const view = new LeaseView('me', 5000);
  view.won(3, 0, 10);
  view.read(lease(4, 'other'), 20);
  expect([view.epoch(20), view.ownRevision]).toEqual([undefined, undefined]);
});
