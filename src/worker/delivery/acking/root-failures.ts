import type { RetryPolicy } from '../../../graph/build-component.js';
import { describeTuple } from '../../../cluster/error-report.js';
import type { Stuck } from '../../../cluster/stores/heartbeats.js';
import type { Blame } from '../../links/frames.js';
import type { NewDeadLetter } from '../../model/context.js';
import { failureMessage } from '../../model/retry.js';

/** How bolts have failed the tuples of one root, over all its replays. Only the root outlasts a replay, so it counts. */
export class RootFailures {
  /** The tuple that made it replay last. */
  stuck: Stuck | undefined;
  /** Of the bolt that failed that tuple. */
  policy: RetryPolicy | undefined;
  replays = 0;
  /** Set while it waits to be replayed. */
  replayNow: (() => void) | undefined;
  private readonly attempts = new Map<string, number>();
  private readonly skipped = new Map<string, { readonly letter: NewDeadLetter; copies: number }>();
  private last: { readonly letter: NewDeadLetter; readonly key: string } | undefined;

  /** Returns a dead letter if the tuple is to be given up on. */
  add({ letter, task }: Blame, policy: RetryPolicy, now: number): NewDeadLetter | undefined {
    const { component, error } = letter;
    const tuple = describeTuple(letter.tuple);
    const skipped = this.skipped.get(`${component} ${tuple}`) ?? this.skipped.get(component);
    // If the root has to be replayed again, the same ids keep its letters from doubling.
    if (skipped) return { ...letter, at: skipped.letter.at, id: `${skipped.letter.id}-${skipped.copies++}` };

    const attempts = (this.attempts.get(component) ?? 0) + 1;
    this.attempts.set(component, attempts);
    if (attempts >= policy.attempts) return letter;
    // A tuple that differs on each replay can be known only as the one that this bolt fails.
    const varies = this.stuck?.component === component && this.stuck.tuple !== tuple;
    this.last = { letter, key: varies ? component : `${component} ${tuple}` };
    this.policy = policy;
    const since = this.stuck?.since ?? now;
    this.stuck = { component, task, hook: 'execute', tuple, message: failureMessage(error), attempts, since };
    for (const entry of this.skipped.values()) entry.copies = 0;
    return undefined;
  }

  /** Has the next failure of the tuple in `stuck` make a dead letter. */
  skip(): void {
    const { key, letter } = this.last!;
    this.skipped.set(key, { letter, copies: 0 });
    this.stuck = undefined;
    this.replayNow?.();
  }
}
