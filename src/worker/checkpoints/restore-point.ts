import type { Manifest, Setback } from '../../cluster/checkpoint-record.js';
import { Checkpoints, type BlobBucket } from '../../cluster/checkpoints.js';
import type { TopologyRecord } from '../../cluster/topology-record.js';
import type { Clock } from '../../platform/clock.js';
import type { StateTime } from '../state/store.js';
import { TaskState } from '../state/task-state.js';
import { patientBucket } from './patient-bucket.js';

const EMPTY: Manifest = { chains: [], clocks: [] };

/** The checkpoint that one generation starts from. */
export class RestorePoint {
  readonly checkpoint: number;
  readonly setbacks: readonly Setback[];
  /** It rides out outages until the restore point is abandoned. */
  readonly checkpoints: Checkpoints;
  private reading: Promise<Manifest> | undefined;
  private abandoned = false;

  constructor(
    bucket: BlobBucket,
    private readonly record: TopologyRecord,
    clock: Clock,
  ) {
    this.checkpoint = record.checkpoint?.stamp[0] ?? 0;
    this.setbacks = record.setbacks;
    this.checkpoints = new Checkpoints(
      patientBucket(bucket, clock, () => !this.abandoned),
      record.run,
    );
  }

  manifest(): Promise<Manifest> {
    const stamp = this.record.checkpoint?.stamp;
    return (this.reading ??= stamp ? this.checkpoints.manifest(stamp) : Promise.resolve(EMPTY));
  }

  async stateOf(component: string, index: number, time: StateTime): Promise<TaskState> {
    const { chains } = await this.manifest();
    const chain = chains.find((chain) => chain.component === component && chain.index === index);
    const state = new TaskState(time);
    if (chain) await state.restore(this.checkpoints, chain);
    return state;
  }

  abandon(): void {
    this.abandoned = true;
  }
}
