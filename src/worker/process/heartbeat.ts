import { Worker as Thread } from 'node:worker_threads';
import { heartbeatStore, type Cluster } from '../../cluster/cluster.js';
import {
  HEARTBEAT_MS,
  PROTOCOL,
  type HeartbeatStats,
  type WorkerBeat,
} from '../../cluster/stores/heartbeats.js';
import type { Launch } from '../../cluster/messages/launch.js';
import { FORMAT } from '../../cluster/schema.js';
import { slotName } from '../../cluster/stores/topology-record.js';
import type { NatsTarget } from '../../transport/nats/access.js';
import type { Activity } from '../model/activity.js';
import type { Suspect } from './watchdog.js';

/** Plain values only, so that the thread need not load the cluster's schemas. */
export interface HeartbeatSetup extends Pick<
  Launch,
  'crashReportFile' | 'memoryNoteFile' | 'memoryLimitBytes'
> {
  readonly connection: NatsTarget & { readonly name: string };
  readonly store: { readonly bucket: string; readonly ttlMs: number };
  readonly key: string;
  readonly intervalMs: number;
  readonly beat: WorkerBeat;
  readonly activity: SharedArrayBuffer;
}

export type HeartbeatUpdate = { readonly beat: WorkerBeat } | { readonly suspects: readonly Suspect[] };

/** The thread that sends a worker's heartbeats, so that busy user code does not look dead. */
export class Heartbeat {
  private readonly thread: Thread;
  private threadBeats = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly launch: Launch,
    target: NatsTarget,
    activity: Activity,
  ) {
    const workerData: HeartbeatSetup = {
      crashReportFile: launch.crashReportFile,
      memoryNoteFile: launch.memoryNoteFile,
      memoryLimitBytes: launch.memoryLimitBytes,
      connection: { ...target, name: `natstorm heartbeat ${slotName(launch)}` },
      store: heartbeatStore(cluster.name, cluster.clustered),
      key: cluster.workerBeats.key(launch.token),
      intervalMs: HEARTBEAT_MS,
      beat: beatOf({ counts: [], stuck: [] }),
      activity: activity.memory,
    };
    const resourceLimits = { maxYoungGenerationSizeMb: 2 };
    this.thread = new Thread(new URL('./heartbeat-thread.js', import.meta.url), {
      workerData,
      resourceLimits,
    });
    this.thread.once('message', () => (this.threadBeats = true));
  }

  /** On a busy host the thread can take longer to start than a worker may be silent, so until then this one beats. */
  beat(stats: HeartbeatStats): void {
    const beat = beatOf(stats);
    this.tell({ beat });
    // The next beat is the retry.
    if (!this.threadBeats) this.cluster.workerBeats.put(this.launch.token, beat).catch(() => {});
  }

  tell(update: HeartbeatUpdate): void {
    this.thread.postMessage(update);
  }
}

function beatOf(stats: HeartbeatStats): WorkerBeat {
  return { format: FORMAT, protocol: PROTOCOL, rssBytes: process.memoryUsage.rss(), ...stats };
}
