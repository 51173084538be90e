import type { Submission } from '../../../src/cluster/stores/submission.js';
import { recordIn } from '../../../src/cluster/stores/topologies.js';
import { slotName, type TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import { statusOf } from '../../../src/cluster/phase.js';
import { decode, decodeJson } from '../../../src/transport/codec.js';
import type { Entry } from '../../../src/transport/transport.js';
import type { Process } from './process.js';
import type { World } from './world.js';

/** Every write that the server has accepted: the truth for the invariants, and the past for stale reads. */
export class Store {
  private readonly versions = new Map<string, { at: number; entry: Entry | undefined }[]>();
  private readonly records = new Map<string, TopologyRecord>();
  private readonly lastRecords = new Map<string, TopologyRecord>();
  private readonly submissions = new Map<string, Submission>();
  private readonly planOfRun = new Map<string, string>();

  constructor(private readonly world: World) {}

  /** The record, if it is that of a run of this plan. */
  recordOf({ name, id }): TopologyRecord | undefined {
    const record = this.records.get(name);
    return record && this.planOf(record.run) === id ? record : undefined;
  }

  /** Even once it has been erased. */
  lastRecordOf({ id }): TopologyRecord | undefined {
    return this.lastRecords.get(id);
  }

  planOf(run: string): string {
    return this.planOfRun.get(run);
  }

  /** Even once it has been erased. */
  submissionOf(record: TopologyRecord): Submission {
    return this.submissions.get(record.submission);
  }

  entryAt(bucket: string, key: string, time: number): Entry | undefined {
    return this.versions.get(`${bucket}/${key}`)?.findLast(({ at }) => at <= time)?.entry;
  }

  accepted(writer: Process, bucket: string, key: string, entry: Entry | undefined): void {
    const { world } = this;
    const versions = this.versions.get(`${bucket}/${key}`) ?? [];
    this.versions.set(`${bucket}/${key}`, versions);
    versions.push({ at: world.clock.monotonic(), entry });

    const [kind, id] = key.split('.');
    if (bucket.endsWith('-letters')) world.tell('letterStored', decode(entry.value));
    else if (bucket.endsWith('-checkpoints')) world.tell('blobChanged', writer, key, entry?.value);
    else if (kind === 'lease') world.tell('leaseWritten', writer, entry.revision);
    else if (kind === 'submission' && entry) this.submissions.set(id, decodeJson(entry.value));
    else if (kind === 'topology') this.recordWritten(writer, id, recordIn(entry && decodeJson(entry.value)));
  }

  private recordWritten(writer: Process, name: string, record: TopologyRecord | undefined): void {
    const before = this.records.get(name);
    this.world.trace.note(writer.name, record ? `wrote ${describe(record)}` : `erased ${name}`);
    if (!record) return void this.records.delete(name);
    this.records.set(name, record);
    this.planOfRun.set(record.run, this.submissionOf(record).args.plan);
    this.lastRecords.set(this.planOf(record.run), record);
    this.world.tell('recordWritten', writer, before, record);
  }
}

export function describe(record: TopologyRecord): string {
  const { name, generation, epoch, workers, move, closing, outcome, checkpoint, setbacks } = record;
  const slots = workers.map((worker) => `${slotName(worker)}=${worker.pid ?? '-'}`);
  return [
    `${name}: ${statusOf(record)}, generation ${generation}, epoch ${epoch}, workers [${slots}]`,
    move && `moving to [${move.workers.map(slotName)}]`,
    checkpoint && `checkpoint ${checkpoint.stamp.join('.')}`,
    setbacks.length > 0 && `${setbacks.length} setbacks`,
    closing && 'closing',
    outcome && `outcome ${outcome.error?.message ?? outcome.kind}`,
  ]
    .filter(Boolean)
    .join(', ');
}
