import { expect, it } from 'vitest';
import { handOverOutcome, type HandOverProgress } from '../../src/supervisor/hand-over.js';

const assigned = { drainLimitMs: 60_000, vacating: false };
const vacating = { drainLimitMs: 10_000, vacating: true };

it.each<[string, Partial<HandOverProgress>, string | undefined]>([
  ['waits while a slot is assigned', {}, undefined],
  ['is done once no slot is', { remaining: [] }, 'done'],
  ['is done without a Nimbus, if there is nothing to move', { remaining: [], nimbus: 'gone' }, 'done'],
  ['does not trust a read from before it began', { remaining: [], upToDate: false }, undefined],
  ['gives up if there is no Nimbus to plan the move', { nimbus: 'gone' }, 'no-nimbus'],
  ['first reads whether a move is planned', { nimbus: 'gone', upToDate: false }, undefined],
  ['waits for a move that is planned already', { nimbus: 'gone', remaining: [vacating] }, undefined],
  ['gives up if NATS is out of reach', { nimbus: 'unreachable', remaining: [vacating] }, 'no-nimbus'],
  ['waits out the longest drain', { remaining: [vacating, assigned], elapsedMs: 106_999 }, undefined],
  ['times out after it', { remaining: [vacating, assigned], elapsedMs: 107_000 }, 'timed-out'],
])('a hand-over %s', (_, progress, outcome) => {
  const usual = { nimbus: 'alive', elapsedMs: 0, upToDate: true, remaining: [assigned] } as const;
  expect(handOverOutcome({ ...usual, ...progress })).toBe(outcome);
});
