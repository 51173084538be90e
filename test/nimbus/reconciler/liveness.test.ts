import { expect, it } from 'vitest';
import { Liveness } from '../../../src/nimbus/reconciler/liveness.js';

// Each step is "revision@time", with "-" for an absent entry, or "over@time" to start over.
it.each([
  ['is not silent when first seen', '1@9000', 0],
  ['is silent for as long as its revision stands', '1@0 1@5000', 5000],
  ['is heard again with a new revision', '1@0 2@4000 2@5000', 1000],
  ['stays silent when its entry expires', '1@0 -@8000', 8000],
  ['is silent from the first look if it never beats', '-@1000 -@3000', 2000],
  ['is not blamed for the time before a start-over', '1@0 over@4000 1@5000', 1000],
])('a process %s', (_, steps, expected) => {
  const liveness = new Liveness();
  let silence;
  for (const [revision, at] of steps.split(' ').map((step) => step.split('@'))) {
    if (revision === 'over') liveness.resetSilence(Number(at));
    else silence = liveness.observe('w', Number(revision) || undefined, Number(at));
  }
  expect(silence).toBe(expected);
});

it('does not count the time that slow reads took as silence', () => {
  const liveness = new Liveness();
  liveness.observe('w', 1, 0, 2000);
  expect(liveness.observe('w', 1, 3000, 9000)).toBe(1000);
});
