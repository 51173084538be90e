import { expect, test } from 'vitest';
import { TimeNotices } from '../../src/cli/time-notices.js';
import { range } from '../support/local-rig.js';

test.each([
  ['stays the same is told once', () => '1 late tuple', [0]],
  ['keeps changing is told after ever longer gaps', (second) => `${second} late tuples`, [0, 5, 15, 35, 75]],
])('a finding that %s', (_, messageAt, expected) => {
  const notices = new TimeNotices();
  const due = (second) =>
    notices.due([{ kind: 'late', message: messageAt(second), advice: '' }], second * 1000);
  expect(range(100).filter((second) => due(second).length > 0)).toEqual(expected);
});
