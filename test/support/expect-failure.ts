import { expect } from 'vitest';

/** Expects a command to have failed with one line that matches. */
export function expectFailure({ code, stderr }, pattern) {
  expect(stderr).toMatch(/^natstorm: [^\n]+\n$/);
  expect(stderr).toMatch(pattern);
  expect(code).toBe(1);
}
