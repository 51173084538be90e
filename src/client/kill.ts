import type { Cluster } from '../cluster/cluster.js';
import type { Unwritten } from '../cluster/stores/checkpoint-record.js';
import type { NimbusRequest } from '../cluster/messages/nimbus.js';
import { receiptFor } from '../cluster/stores/receipts.js';
import { isUnfinished, type TopologyRecord } from '../cluster/stores/topology-record.js';
import { statusOf } from '../cluster/phase.js';
import { follow, type WaitOptions } from './follow.js';
import { askNimbus } from './nimbus-request.js';
import { hasProcesses } from './reading.js';
import { checkpointReport, type CheckpointReport } from './topology-report.js';

/** The work that a killed topology left undone. */
export interface Unfinished {
  /** Whether it was stopped with tuples under way. False if it had ended before the kill. */
  readonly cutShort: boolean;
  /** What its last checkpoint holds for the sinks. They may have written a part of that since. */
  readonly unwritten: readonly Unwritten[];
}

export interface KillWaitOptions extends WaitOptions {
  /** Called before the kill resolves, if its drain did not finish or results are left unwritten. */
  readonly onUnfinished?: ((unfinished: Unfinished) => void) | undefined;
}

/** Resolves once the run's processes are gone: to the checkpoint that is kept, if one is. */
export async function killRun(
  cluster: Cluster,
  before: TopologyRecord,
  request: Extract<NimbusRequest, { type: 'kill' }>,
  options: KillWaitOptions,
): Promise<CheckpointReport | undefined> {
  const { name, run } = before;
  let last = before;
  await askNimbus(cluster, request, options.signal);
  const { kept, unfinished } = await follow(cluster, name, options, async (record) => {
    if (record?.run === run) {
      last = record;
      if (record.wanted !== 'killed' && receiptFor(request.id, record.receipts))
        // It has been resumed since.
        return { kept: record.checkpoint, unfinished: false };
      if (record.remains !== 'kept' || request.purge) return undefined;
      return { kept: record.checkpoint, unfinished: isUnfinished(record) };
    }
    if (await hasProcesses(cluster, run)) return undefined;
    // The record's last version may have gone unseen.
    const stored = (await cluster.topologies.read(name))?.value;
    return { kept: undefined, unfinished: stored?.erased ? stored.unfinished === true : isUnfinished(last) };
  });

  const hadEnded = ['completed', 'failed', 'killed'].includes(statusOf(before));
  if (unfinished) {
    const unwritten = last.checkpoint?.unwritten ?? [];
    if (!hadEnded || unwritten.length > 0) options.onUnfinished?.({ cutShort: !hadEnded, unwritten });
  }
  return kept && checkpointReport(kept, cluster.clock.now());
}

/** The topology's record, once no kill is under way. */
export async function afterKill(
  cluster: Cluster,
  name: string,
  options: WaitOptions,
): Promise<TopologyRecord | undefined> {
  const { record } = await follow(cluster, name, options, (record) =>
    record && statusOf(record) === 'killing' ? undefined : { record },
  );
  return record;
}
