import { Worker as Thread } from 'node:worker_threads';
import type { Launch } from '../../cluster/launch.js';
import type { Vitals } from '../crew/crew.js';
import type { Suspect } from './watchdog.js';

export interface PulseSetup {
  readonly launch: Launch;
  readonly servers: readonly string[];
  readonly activity: SharedArrayBuffer;
}

export type PulseNews = { readonly vitals: Vitals } | { readonly suspects: readonly Suspect[] };

/** The thread that sends a worker's heartbeats, so that busy user code does not look dead. */
export class Pulse {
  private readonly thread: Thread;

  constructor(workerData: PulseSetup) {
    const resourceLimits = { maxYoungGenerationSizeMb: 2 };
    this.thread = new Thread(new URL('./pulse-thread.js', import.meta.url), { workerData, resourceLimits });
  }

  tell(news: PulseNews): void {
    this.thread.postMessage(news);
  }
}
