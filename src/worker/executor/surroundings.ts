import type { Guarantee } from '../../api/graph.js';
import type { DeadLetter } from '../../cluster/dead-letters.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import type { Platform } from '../../platform/platform.js';
import type { Activity } from '../activity.js';
import type { Tap } from './router.js';

export type Letter = Pick<DeadLetter, 'component' | 'taskIndex' | 'input' | 'tuple' | 'error'>;

/** What tasks and executors need of the worker around them. */
export interface Surroundings {
  readonly platform: Platform;
  readonly activity: Activity;
  readonly guarantee: Guarantee;
  /** How long a call may keep throwing before the topology fails. */
  readonly patienceMs: number;
  readonly tap?: Tap | undefined;
  /** Values that stand in for the resources with these names. */
  readonly resources?: ReadonlyMap<string, unknown> | undefined;
  /** Whether NATS can be reached. */
  connected(): boolean;
  /** Adds to the topology's errors. */
  report(error: ErrorReport): void;
  /** Fails the topology. */
  fail(error: ErrorReport): void;
  /** Resolves once the letter is stored, however long that takes. */
  bury(letter: Letter): Promise<void>;
  /** Something that the coordinator waits for has happened. */
  progressed(): void;
}
