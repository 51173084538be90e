import type { Outgoing } from '../links/outbox.js';
import type { Choices, OutStream } from './out-stream.js';

/** The most that one call may emit without awaiting `out.ready()`. */
export const MAX_UNSENT_WEIGHT = 256 * 1024 * 1024;

export function tooMuchUnsent(component: string): Error {
  return new Error(
    `"${component}" emitted over 256 MB at once: await out.ready() now and then, to send it on`,
  );
}

/** A tuple that has passed `emit`, and has yet to be routed. */
export class Emission implements Outgoing {
  choices: Choices | undefined = undefined;

  constructor(
    readonly stream: OutStream,
    readonly values: readonly unknown[],
    readonly weight: number,
    /** The id of the task that emitted it. */
    readonly sender: number,
  ) {}
}
