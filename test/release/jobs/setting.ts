// What the three jobs share. They keep to the SDK of 0.1.0, since both that and today's natstorm build them.
import type { Args } from 'natstorm';

/** Stored positions hold absolute paths. On Linux this one is the supervisor's working folder, wherever that is. */
export const HOST = '/proc/self/cwd';

/** True while the store is being made, and false when a test resumes it. */
export const isRecording = process.env.RECORDING === '1';

/** Slow enough that the recording ends in the middle of the input. */
export const paced = (rate: `${number}/s`) => (isRecording ? { rate } : {});

/** Shows a test which bundle a worker has loaded. */
export function announce(args: Args) {
  console.log(`running the bundle of ${args.built}`);
}
