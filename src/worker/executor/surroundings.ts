import type { Guarantee } from '../../api/graph.js';
import type { BlobBucket } from '../../cluster/checkpoints.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import type { Platform } from '../../platform/platform.js';
import type { Activity } from '../activity.js';
import type { Mishap } from '../checkpoints/setbacks.js';
import type { Letter, LetterStamp } from './letter.js';
import type { Tap } from './router.js';

/** What tasks and executors need of the worker around them. */
export interface Surroundings {
  readonly platform: Platform;
  readonly activity: Activity;
  readonly run: string;
  readonly guarantee: Guarantee;
  readonly blobs: BlobBucket;
  /** How long a call may keep throwing before the topology fails. */
  readonly patienceMs: number;
  readonly notesFolder: string | undefined;
  readonly tap?: Tap | undefined;
  /** Values that stand in for the resources with these names. */
  readonly resources?: ReadonlyMap<string, unknown> | undefined;
  /** Whether NATS can be reached. */
  connected(): boolean;
  /** Adds to the topology's errors. */
  report(error: ErrorReport): void;
  /** Fails the topology. */
  fail(error: ErrorReport): void;
  /** Stops the tasks here at once, and has all tasks start again from the last checkpoint. */
  rollBack(mishap: Mishap): void;
  stampLetter(): LetterStamp;
  /** Resolves once the letter is stored, however long that takes. */
  bury(letter: Letter): Promise<void>;
  /** Something that the coordinator waits for has happened. */
  progressed(): void;
}
