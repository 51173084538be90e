import { Refusal } from '../actors/actor-system.js';
import { Routine } from '../actors/routine.js';
import type { Cluster } from '../cluster/cluster.js';
import { HEARTBEAT_MS, type SupervisorBeat } from '../cluster/stores/heartbeats.js';
import { sleep } from '../platform/clock.js';
import { hasFault } from '../transport/transport.js';
import type { Host } from './host.js';

/** How long a heartbeat under the same id must stand still for its supervisor to count as dead. */
const RIVAL_WATCH_MS = 2.5 * HEARTBEAT_MS;
const RIVAL_POLL_MS = 250;
/** Even a dead supervisor can show two revisions, after a stale read or a write that lands late. */
const LIVE_RIVAL_BEATS = 3;

/** A supervisor's heartbeat. It is written by compare-and-set, so it is also the claim on its id. */
export class Heartbeat {
  /** Another supervisor took the id while this one was silent, and still has it. */
  displaced = false;
  private readonly routine: Routine;
  private revision = 0;
  /** The value of `leaving` that Nimbus was last told of. */
  private announcedLeaving: boolean | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly host: Host,
    private readonly describe: () => SupervisorBeat,
  ) {
    this.routine = new Routine(cluster, 'send a heartbeat', HEARTBEAT_MS, () => this.send());
  }

  /** Writes the first heartbeat, unless the supervisor is told to leave first. Rejects if a live one has the id. */
  async claimId(): Promise<void> {
    const { clock, log } = this.cluster;
    const { id, instance } = this.describe();
    let rival: { revision: number; since: number; beats: number } | undefined;
    while (!this.describe().leaving) {
      try {
        const entry = await this.cluster.supervisorBeats.get(id);
        let free = !entry || entry.value.instance === instance || this.isFormer(entry.value);
        if (entry && !free) {
          if (!rival || entry.revision > rival.revision)
            rival = { revision: entry.revision, since: clock.monotonic(), beats: (rival?.beats ?? 0) + 1 };
          if (rival.beats >= LIVE_RIVAL_BEATS) throw new Refusal(idInUse(entry.value));
          free = clock.monotonic() - rival.since >= RIVAL_WATCH_MS;
        }
        if (free && (await this.write(entry?.revision ?? 0))) return;
      } catch (error) {
        if (!hasFault(error, 'unavailable')) throw error;
        log.debug({ err: error }, 'could not send a first heartbeat yet');
        rival = undefined;
      }
      await sleep(clock, RIVAL_POLL_MS);
    }
  }

  /** Sends a heartbeat now, and then at intervals. Only for after `claimId`. */
  nudge(): void {
    this.routine.nudge();
  }

  stop(): Promise<void> {
    return this.routine.stop();
  }

  /** Frees the id at once, if it is this supervisor's. */
  async erase(): Promise<void> {
    const { supervisorBeats, log } = this.cluster;
    const { id, instance } = this.describe();
    try {
      const entry = await supervisorBeats.get(id);
      if (entry?.value.instance !== instance) return;
      await supervisorBeats.erase(id, Math.max(entry.revision, this.revision));
    } catch (err) {
      log.debug({ err }, 'left the heartbeat to expire');
    }
  }

  /** Also tells Nimbus that this supervisor has come or is leaving, so that it need not wait for its next poll. */
  private async send(): Promise<void> {
    const { leaving } = this.describe();
    if (!(await this.renew()) || leaving === this.announcedLeaving) return;
    this.announcedLeaving = leaving;
    this.cluster.actors.tell(this.cluster.addresses.nimbus, { type: 'hosts-changed' });
  }

  /** Resolves to whether the heartbeat was written. */
  private async renew(): Promise<boolean> {
    if (!this.displaced && (await this.write(this.revision))) return true;
    // It expired, or an unanswered write applied, or someone else has the id.
    const { id, instance } = this.describe();
    const entry = await this.cluster.supervisorBeats.get(id);
    if (!entry || entry.value.instance === instance) return this.write(entry?.revision ?? 0);
    if (entry.revision > this.revision && !this.displaced) {
      this.displaced = true;
      this.cluster.log.error(`${idInUse(entry.value)}; until then this one starts no workers`);
    }
    return false;
  }

  private isFormer({ host, pid }: SupervisorBeat): boolean {
    return host === this.host.name && pid === this.host.formerPid;
  }

  private async write(expected: number): Promise<boolean> {
    const beat = this.describe();
    const revision = await this.cluster.supervisorBeats.compareAndSet(beat.id, beat, expected);
    if (revision === undefined) return false;
    this.revision = revision;
    this.displaced = false;
    return true;
  }
}

function idInUse({ id, host, pid }: SupervisorBeat): string {
  return `supervisor "${id}" is already running on ${host} (pid ${pid}): stop it, or give this one another --id`;
}
