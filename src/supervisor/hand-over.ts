/** A leaving supervisor keeps its workers running until Nimbus has moved their executors elsewhere. */

import { Routine } from '../actors/routine.js';
import type { Cluster } from '../cluster/cluster.js';
import { HEARTBEAT_MS, silenceLimitMs } from '../cluster/stores/heartbeats.js';
import { UnreadableRecord } from '../cluster/stores/records.js';
import { TransportError } from '../transport/transport.js';
import { STOP_LIMIT_MS } from './slot.js';

const POLL_MS = 100;
/** Beyond the drain and the closing: time for a standby Nimbus to take over, and to force the move. */
const MARGIN_MS = 25_000;

/** `alive` includes a standby, which will soon lead. `unreachable` means that the heartbeats cannot be read. */
export type NimbusStatus = 'alive' | 'gone' | 'unreachable';

export interface HandOverProgress {
  readonly nimbus: NimbusStatus;
  readonly elapsedMs: number;
  /** Whether the records have been read since the hand-over began. */
  readonly upToDate: boolean;
  /** The slots that are still assigned. One that is `vacating` needs no more help from Nimbus. */
  readonly remaining: readonly { readonly drainLimitMs: number; readonly vacating: boolean }[];
}

export type HandOverOutcome = 'done' | 'no-nimbus' | 'timed-out';

/** Undefined while the supervisor should go on waiting. */
export function handOverOutcome(progress: HandOverProgress): HandOverOutcome | undefined {
  const { nimbus, elapsedMs, upToDate, remaining } = progress;
  if (upToDate && remaining.length === 0) return 'done';
  const needsNimbus = upToDate && !remaining.some(({ vacating }) => vacating);
  if (nimbus === 'unreachable' || (nimbus === 'gone' && needsNimbus)) return 'no-nimbus';
  const drainLimitMs = Math.max(0, ...remaining.map((slot) => slot.drainLimitMs));
  return elapsedMs >= drainLimitMs + STOP_LIMIT_MS + MARGIN_MS ? 'timed-out' : undefined;
}

/** Reads Nimbus's heartbeats until the routine is stopped, and reports after each read. */
export function monitorNimbus(cluster: Cluster, report: (status: NimbusStatus) => void): Routine {
  const { clock, clustered, nimbusBeats } = cluster;
  const patienceMs = silenceLimitMs(clustered) / 2 + HEARTBEAT_MS;
  let newest = { revision: 0, at: clock.monotonic() };
  const aliveOr = (silent: NimbusStatus): NimbusStatus =>
    clock.monotonic() - newest.at < patienceMs ? 'alive' : silent;
  const routine = new Routine(cluster, "read Nimbus's heartbeat", POLL_MS, async () => {
    try {
      const beats = await nimbusBeats.all();
      const revision = Math.max(0, ...beats.map((beat) => beat.revision));
      if (revision > newest.revision) newest = { revision, at: clock.monotonic() };
      report(beats.length === 0 ? 'gone' : aliveOr('gone'));
    } catch (error) {
      if (!(error instanceof TransportError || error instanceof UnreadableRecord)) throw error;
      report(aliveOr('unreachable'));
    }
  });
  routine.nudge();
  return routine;
}
