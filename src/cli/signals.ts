import { constants } from 'node:os';

/** `npx` and `npm run` pass on a Ctrl-C that the terminal has already delivered. */
const ECHO_MS = 200;

export interface StopRequests {
  /** Asks for an orderly stop. */
  readonly first: Promise<NodeJS.Signals>;
  /** Insists. */
  readonly second: Promise<NodeJS.Signals>;
}

/** From now on these signals no longer end the process. */
export function stopRequests(signals: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM']): StopRequests {
  const unheard: ((signal: NodeJS.Signals) => void)[] = [];
  const first = new Promise<NodeJS.Signals>((resolve) => unheard.push(resolve));
  const second = new Promise<NodeJS.Signals>((resolve) => unheard.push(resolve));
  let heardAt = -Infinity;
  for (const signal of signals) {
    process.on(signal, () => {
      if (performance.now() - heardAt < ECHO_MS) return;
      heardAt = performance.now();
      unheard.shift()?.(signal);
    });
  }
  return { first, second };
}

/**
 * Undefined if a signal comes before `start` is done. It listens from the very start, since a container's first
 * process ignores a signal that it does not handle.
 */
export async function startUnlessStopped<Started>(
  start: () => Promise<Started>,
): Promise<(Started & StopRequests) | undefined> {
  const requests = stopRequests();
  const started = await Promise.race([start(), requests.first.then(() => undefined)]);
  return started && { ...started, ...requests };
}

/** As a shell reports a process that the signal has ended. */
export function exitCodeFor(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
