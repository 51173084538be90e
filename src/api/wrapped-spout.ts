import type { Spout } from './spout.js';

/** The members that take `self`, besides `nextTuple`. A new hook is a type error below until it is passed on. */
type Hooks = Omit<
  Spout,
  | Exclude<keyof Spout, string>
  | ('kind' | 'fields' | 'streams' | 'schema' | 'steps' | 'open' | 'nextTuple')
  | ('defaultTasks' | 'rewindable' | 'emitsFresh' | 'caller')
>;

/** A spout's hooks, for a wrapper that has a `self` of its own. `inner` finds the spout's in it. */
export function hooksThrough(spout: Spout, inner: (self: unknown) => unknown): Hooks {
  const { finite } = spout;
  return {
    finite: typeof finite === 'function' ? (self) => finite(inner(self)) : finite,
    splits: spout.splits && ((self) => spout.splits!(inner(self))),
    splitsAgeMs: spout.splitsAgeMs && ((self) => spout.splitsAgeMs!(inner(self))),
    position: spout.position && ((self) => spout.position!(inner(self))),
    processed: spout.processed && ((position, self) => spout.processed!(position, inner(self))),
    ack: spout.ack && ((id, self) => spout.ack!(id, inner(self))),
    fail: spout.fail && ((id, self, reason) => spout.fail!(id, inner(self), reason)),
    activate: (self) => spout.activate?.(inner(self)),
    deactivate: (self) => spout.deactivate?.(inner(self)),
    close: (self) => spout.close?.(inner(self)),
  } satisfies Hooks & Record<keyof Hooks, unknown>;
}
