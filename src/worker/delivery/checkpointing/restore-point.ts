import type { Manifest, Rollback } from '../../../cluster/stores/checkpoint-record.js';
import { Checkpoints, type BlobBucket } from '../../../cluster/stores/checkpoints.js';
import type { TopologyRecord } from '../../../cluster/stores/topology-record.js';
import { sleep, type Clock } from '../../../platform/clock.js';
import { TransportError } from '../../../transport/transport.js';
import type { StateTime } from '../../state/store.js';
import { TaskState } from '../../state/task-state.js';

const EMPTY: Manifest = { chains: [], clocks: [] };
const RETRY_MS = 250;
/** A read just after a leader change can miss what is there, so "missing" is believed only when it lasts. */
const MISSES_BEFORE_BELIEVING = 40;

/** The checkpoint that one generation starts from. */
export class RestorePoint {
  readonly checkpoint: number;
  readonly rollbacks: readonly Rollback[];
  /** It rides out outages until the restore point is abandoned. */
  readonly checkpoints: Checkpoints;
  private reading: Promise<Manifest> | undefined;
  private abandoned = false;

  constructor(
    bucket: BlobBucket,
    private readonly record: TopologyRecord,
    private readonly clock: Clock,
  ) {
    this.checkpoint = record.checkpoint?.stamp[0] ?? 0;
    this.rollbacks = record.setbacks;
    const patient: BlobBucket = {
      put: (key, value) => this.persist(() => bucket.put(key, value)),
      get: async (key) => {
        for (let misses = 1; ; misses++) {
          const entry = await this.persist(() => bucket.get(key));
          if (entry || misses === MISSES_BEFORE_BELIEVING || this.abandoned) return entry;
          await sleep(clock, RETRY_MS);
        }
      },
    };
    this.checkpoints = new Checkpoints(patient, record.run);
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

  private async persist<T>(attempt: () => Promise<T>): Promise<T> {
    for (; ; await sleep(this.clock, RETRY_MS)) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof TransportError) || this.abandoned) throw error;
      }
    }
  }
}
