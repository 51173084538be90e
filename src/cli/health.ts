import { hostname } from 'node:os';
import type { Cluster } from '../cluster/cluster.js';
import { finishesWithin } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';

/** Under the second that a probe usually waits. */
export const ANSWER_MS = 900;

export interface HealthFlags {
  readonly healthPort?: number | undefined;
  readonly healthHost?: string | undefined;
}

/** A daemon is healthy when the rest of the cluster can see it: its heartbeat can be read back from NATS. */
export class Health {
  private beats: (() => Promise<{ value: { host: string; pid: number } }[]>) | undefined;
  private cluster: Cluster | undefined;
  private replicaProblem: (() => string | undefined) | undefined;

  /** Before NATS is reached, so that a daemon that waits for it can say so. `probes` adds an orchestrator's two. */
  static async serving(
    { healthPort: port, healthHost: host }: HealthFlags,
    { probes = false } = {},
  ): Promise<Health> {
    const health = new Health();
    if (port === undefined) return health;
    const { serveHealth } = await import('../dashboard/health.js');
    const further = {
      // A restart mends no outage of NATS, and no failed update, so this asks only that the process answers.
      '/livez': async () => undefined,
      '/readyz': async () => (await health.check()) ?? health.replicaProblem?.(),
    };
    await serveHealth(health.check, { port, host }, probes ? further : {});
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

  ofReplica(cluster: Cluster, id: string, problem: () => string | undefined): void {
    this.ofSupervisor(cluster, id);
    this.replicaProblem = problem;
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
