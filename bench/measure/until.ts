import { setTimeout as sleep } from 'node:timers/promises';
import { now } from './protocol.js';

const LIMIT_MS = 90_000;

/** Resolves to the first truthy answer. */
export async function until<T>(what: string, ask: () => T | undefined | false): Promise<T> {
  const deadline = now() + LIMIT_MS;
  for (;;) {
    const answer = ask();
    if (answer) return answer;
    if (now() > deadline) throw new Error(`gave up after ${LIMIT_MS / 1000} s of waiting for ${what}`);
    await sleep(100);
  }
}
