import { hostname } from 'node:os';
import type { Cluster } from '../cluster/cluster.js';
import { finishesWithin } from '../platform/clock.js';
import { messageOf } from '../platform/errors.js';

const ANSWER_MS = 900;

export interface HealthFlags {
  readonly healthPort?: number | undefined;
  readonly healthHost?: string | undefined;
}

/** A daemon is healthy when the rest of the cluster can see it: its heartbeat can be read back from NATS. */
export class Health {
  private beats: (() => Promise<{ value: { host: string; pid: number } }[]>) | undefined;
  private cluster: Cluster | undefined;

  /** Before NATS is reached, so that a daemon that waits for it can say so. */
  static async serving({ healthPort: port, healthHost: host }: HealthFlags): Promise<Health> {
    const health = new Health();
    if (port === undefined) return health;
    const { serveHealth } = await import('../dashboard/health.js');
    await serveHealth(health.check, { port, host });
    return health;
  }

  ofNimbus(cluster: Cluster): void {
    this.cluster = cluster;
    this.beats = () => cluster.nimbusBeats.all();
  }

  ofSupervisor(cluster: Cluster, id: string): void {
    this.cluster = cluster;
    this.beats = async () => [await cluster.supervisorBeats.get(id)].flatMap((beat) => beat ?? []);
  }

  readonly check = async (): Promise<string | undefined> => {
    if (!this.cluster || !this.beats) return 'it has yet to reach NATS';
    if (!this.cluster.bus.connected) return 'it has lost its connection to NATS';
    try {
      const beats = this.beats();
      if (!(await finishesWithin(this.cluster.clock, ANSWER_MS, beats))) return 'JetStream does not answer';
      const seen = (await beats).some(({ value }) => value.pid === process.pid && value.host === hostname());
      return seen ? undefined : 'its heartbeat is not in the store';
    } catch (error) {
      return `its heartbeat cannot be read: ${messageOf(error)}`;
    }
  };
}
