import type { Cluster } from '../../cluster/cluster.js';
import { silenceLimitMs, type SupervisorBeat } from '../../cluster/stores/heartbeats.js';
import { STALE_READ_MS } from '../../cluster/stores/lost-writes.js';
import { UnreadableRecord, type Records, type Versioned } from '../../cluster/stores/records.js';
import type { TopologyRecord } from '../../cluster/stores/topology-record.js';
import type { Health } from '../scheduling/health.js';
import { Liveness } from './liveness.js';

/** A gap this long between calls of `checkForPause` means that the process, or its whole machine, stood still. */
const PAUSE_MS = 2000;

interface Reading<Beat> {
  readonly id: string;
  readonly entry: Versioned<Beat> | undefined;
  readonly silent: boolean;
}

interface LastBeat extends Versioned<SupervisorBeat> {
  readonly readAt: number;
}

/** Reads the heartbeats of supervisors and workers, and times their silence. A standby runs it too. */
export class HeartbeatMonitor {
  private readonly hostLiveness = new Liveness();
  private readonly workerLiveness = new Liveness();
  private lastBeats = new Map<string, LastBeat>();
  private pauseCheckedAt: number;
  private resetAt = -Infinity;

  constructor(private readonly cluster: Cluster) {
    this.pauseCheckedAt = cluster.clock.monotonic();
  }

  /** When silence was last reset. */
  get countingSince(): number {
    return this.resetAt;
  }

  /** For when this Nimbus was cut off. Others may have been too, so their silence is timed from now. */
  resetSilence(): void {
    this.resetAt = this.cluster.clock.monotonic();
    this.hostLiveness.resetSilence(this.resetAt);
    this.workerLiveness.resetSilence(this.resetAt);
  }

  /** Resets the silence if this process has just been paused. Call it several times in `PAUSE_MS`. */
  checkForPause(): void {
    const now = this.cluster.clock.monotonic();
    if (now - this.pauseCheckedAt >= PAUSE_MS) this.resetSilence();
    this.pauseCheckedAt = now;
  }

  async readHealth(records: readonly TopologyRecord[]): Promise<Health> {
    const { supervisorBeats, workerBeats } = this.cluster;
    const listed = new Set(await supervisorBeats.ids());
    const inUse = records.flatMap(({ workers, move }) => [...workers, ...(move?.workers ?? [])]);
    const hostIds = new Set([...listed, ...inUse.map(({ supervisor }) => supervisor)]);
    const running = records.flatMap(({ outcome, workers }) => (outcome ? [] : workers));
    const [hosts, workers] = await Promise.all([
      this.read(supervisorBeats, hostIds, this.hostLiveness),
      this.read(workerBeats, new Set(running.flatMap(({ token }) => token ?? [])), this.workerLiveness),
    ]);

    const now = this.cluster.clock.monotonic();
    const beats = new Map<string, LastBeat>();
    for (const { id, entry, silent } of hosts) {
      const last = this.lastBeats.get(id);
      // Revisions that stay lower than this one's are not stale: JetStream has lost writes.
      const floor = last && now - last.readAt < STALE_READ_MS ? last.revision : 0;
      const newest = entry && entry.revision >= floor ? { ...entry, readAt: now } : last;
      if (newest && !silent) beats.set(id, newest);
    }
    this.lastBeats = beats;
    const latest = new Map(Array.from(beats, ([id, { value }]) => [id, value]));
    return {
      hosts: latest,
      open: [...latest.values()].filter(({ id, leaving }) => listed.has(id) && !leaving),
      silentHosts: idsOf(hosts.filter(({ silent }) => silent)),
      silentWorkers: idsOf(workers.filter(({ silent }) => silent)),
      stuckWorkers: idsOf(workers.filter(({ entry }) => entry?.value.stuck.length)),
    };
  }

  private read<Beat>(beats: Records<Beat>, ids: Set<string>, liveness: Liveness): Promise<Reading<Beat>[]> {
    const { clock, clustered } = this.cluster;
    const askedAt = clock.monotonic();
    const readOne = async (id: string): Promise<Reading<Beat>> => {
      try {
        const entry = await beats.get(id);
        this.checkForPause();
        const silence = liveness.observe(id, entry?.revision, askedAt, clock.monotonic());
        return { id, entry, silent: silence >= silenceLimitMs(clustered) };
      } catch (error) {
        if (!(error instanceof UnreadableRecord)) throw error;
        // Still a sign of life, since a heartbeat that nobody renews expires.
        return { id, entry: undefined, silent: false };
      }
    };
    liveness.forgetAllBut(ids);
    return Promise.all(Array.from(ids, readOne));
  }
}

function idsOf(readings: readonly Reading<unknown>[]): Set<string> {
  return new Set(readings.map(({ id }) => id));
}
