import { Worker as Thread } from 'node:worker_threads';
import type { WorkerBeat } from '../../cluster/heartbeats.js';
import type { Launch } from '../../cluster/launch.js';
import type { Records } from '../../cluster/records.js';
import { FORMAT } from '../../cluster/schema.js';
import type { NatsTarget } from '../../transport/nats/access.js';
import type { Vitals } from '../crew/crew.js';
import type { Suspect } from './watchdog.js';

export interface PulseSetup {
  readonly launch: Launch;
  readonly target: NatsTarget;
  readonly activity: SharedArrayBuffer;
}

export type PulseNews = { readonly vitals: Vitals } | { readonly suspects: readonly Suspect[] };

export function beatOf(vitals: Vitals): WorkerBeat {
  return { format: FORMAT, rssBytes: process.memoryUsage.rss(), ...vitals };
}

/** The thread that sends a worker's heartbeats, so that busy user code does not look dead. */
export class Pulse {
  private readonly thread: Thread;
  private readonly token: string;
  private threadBeats = false;

  constructor(workerData: PulseSetup) {
    const resourceLimits = { maxYoungGenerationSizeMb: 2 };
    this.thread = new Thread(new URL('./pulse-thread.js', import.meta.url), { workerData, resourceLimits });
    this.thread.once('message', () => (this.threadBeats = true));
    this.token = workerData.launch.token;
  }

  /** On a busy host the thread can take longer to start than a worker may be silent, so until then this one beats. */
  beat(vitals: Vitals, beats: Records<WorkerBeat>): void {
    this.tell({ vitals });
    // The next beat is the retry.
    if (!this.threadBeats) beats.put(this.token, beatOf(vitals)).catch(() => {});
  }

  tell(news: PulseNews): void {
    this.thread.postMessage(news);
  }
}
