import { backoff } from '../actors/backoff.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Accepted, NimbusRequest } from '../cluster/nimbus-messages.js';
import { sleep } from '../platform/clock.js';
import { hasFault } from '../transport/transport.js';
import { CommandError } from './errors.js';

const ANSWER_TIMEOUT_MS = 2000;
/** Long enough for a Nimbus that is starting or reconnecting to show itself. */
const ABSENCE_LIMIT_MS = 2000;
/** Long enough for a standby to take over during a NATS election. */
const SILENCE_LIMIT_MS = 90_000;

/** Repeats the request, whose id makes that safe, until Nimbus answers or plainly is not there. */
export async function askNimbus<Answer = Accepted>(
  cluster: Cluster,
  request: NimbusRequest,
  signal: AbortSignal | undefined,
): Promise<Answer> {
  const { actors, addresses, clock } = cluster;
  const startedAt = clock.monotonic();
  let expectedAt = startedAt;
  let mayHaveArrived = false;
  for (let attempts = 1; ; attempts++) {
    signal?.throwIfAborted();
    try {
      // A large submission takes Nimbus a while, so each attempt waits longer.
      const timeoutMs = backoff(attempts, ANSWER_TIMEOUT_MS, 4 * ANSWER_TIMEOUT_MS);
      return (await actors.ask(addresses.nimbus, request, timeoutMs)) as Answer;
    } catch (error) {
      if (!hasFault(error, 'no-responders', 'unavailable')) throw error;
      const unheard = hasFault(error, 'no-responders');
      mayHaveArrived ||= !unheard;
      if (await answerMayCome(cluster, unheard)) expectedAt = clock.monotonic();
    }
    const now = clock.monotonic();
    const doubt = mayHaveArrived ? '; the request may have taken effect, so look at "natstorm list"' : '';
    if (now - expectedAt >= ABSENCE_LIMIT_MS) {
      throw new CommandError(
        `no Nimbus is running in cluster "${cluster.name}": start one with "natstorm nimbus"${doubt}`,
      );
    }
    if (now - startedAt >= SILENCE_LIMIT_MS) {
      throw new CommandError(
        `no Nimbus of cluster "${cluster.name}" answered within ${SILENCE_LIMIT_MS / 1000} s: check NATS and Nimbus's log${doubt}`,
      );
    }
    await sleep(clock, backoff(attempts, 50, 500));
  }
}

async function answerMayCome(cluster: Cluster, unheard: boolean): Promise<boolean> {
  try {
    // A leader's heartbeat outlives it by some seconds. If nobody listens, only a standby gives hope.
    return (await cluster.nimbusBeats.all()).some(({ value }) => !unheard || !value.leading);
  } catch (error) {
    if (hasFault(error, 'no-responders', 'unavailable')) return true;
    throw error;
  }
}
