import type { Cluster } from '../cluster/cluster.js';
import { HEARTBEAT_MS, silenceLimitMs } from '../cluster/heartbeats.js';
import { UnreadableRecord } from '../cluster/records.js';
import { TransportError } from '../transport/transport.js';

/** Tells a leaving supervisor whether there is a Nimbus to wait for. A standby counts: it will soon lead. */
export class NimbusPulse {
  private newest = 0;
  private heardAt: number;

  constructor(private readonly cluster: Cluster) {
    this.heardAt = cluster.clock.monotonic();
  }

  async check(): Promise<'beating' | 'gone' | 'unreachable'> {
    const { clock, clustered, nimbusBeats } = this.cluster;
    let verdict: 'gone' | 'unreachable' = 'gone';
    try {
      const revisions = (await nimbusBeats.all()).map(({ revision }) => revision);
      if (revisions.length === 0) return 'gone';
      if (Math.max(...revisions) > this.newest) this.heardAt = clock.monotonic();
      this.newest = Math.max(this.newest, ...revisions);
    } catch (error) {
      if (!(error instanceof TransportError || error instanceof UnreadableRecord)) throw error;
      verdict = 'unreachable';
    }
    const patienceMs = silenceLimitMs(clustered) / 2 + HEARTBEAT_MS;
    return clock.monotonic() - this.heardAt < patienceMs ? 'beating' : verdict;
  }
}
