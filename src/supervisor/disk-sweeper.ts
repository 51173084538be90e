import { Routine } from '../actors/routine.js';
import type { Catalog } from '../cluster/catalog.js';
import { submissionsOf, type TopologyRecord } from '../cluster/stores/topology-record.js';
import type { Platform } from '../platform/platform.js';
import { isAssignedTo } from './assignments.js';
import type { DiskRetention, Host, WorkerSpec } from './host.js';

const SWEEP_MS = 10_000;

/** Has the host remove the code and logs that nothing needs, and tells it which those are. */
export class DiskSweeper implements DiskRetention {
  private readonly routine: Routine;
  /** The runs and workers that there were at the last call of `onRecordsRead`. */
  private lastSeen: string | undefined;

  constructor(
    platform: Platform,
    private readonly host: Host,
    private readonly catalog: Catalog,
    private readonly supervisor: string,
    private readonly running: () => WorkerSpec[],
  ) {
    this.routine = new Routine(platform, 'sweep the disk', SWEEP_MS, () => host.sweep!(this));
  }

  /** Sweeps if a run or a worker has come or gone. Before the first read, nothing is known to be unwanted. */
  onRecordsRead(): void {
    if (!this.host.sweep) return;
    const runs = this.catalog.records.map(({ run }) => run);
    const seen = [...runs, ...this.running().map(({ token }) => token)].join();
    if (seen !== this.lastSeen) this.routine.nudge();
    this.lastSeen = seen;
  }

  stop(): Promise<void> {
    return this.routine.stop();
  }

  runsCode(digest: string): boolean {
    return (
      this.running().some((spec) => spec.digest === digest) ||
      this.assigned()
        .flatMap(submissionsOf)
        .some((submission) => this.catalog.submissionOf({ submission })?.bundle.digest === digest)
    );
  }

  runsTopology(name: string): boolean {
    return (
      this.running().some(({ topology }) => topology === name) ||
      this.assigned().some((record) => record.name === name)
    );
  }

  isListed(name: string): boolean {
    return this.catalog.get(name) !== undefined || this.catalog.unreadable.has(name);
  }

  private assigned(): TopologyRecord[] {
    return this.catalog.records.filter((record) => !record.outcome && isAssignedTo(record, this.supervisor));
  }
}
