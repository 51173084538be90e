import type { TopologyRecord } from '../../cluster/topology-record.js';

export type Goal = 'run' | 'pause' | 'move' | 'complete' | 'kill' | 'close';

/** What the coordinator should be working towards. `ended` says that every spout task has run out of input. */
export function goalOf(record: TopologyRecord, ended: boolean): Goal {
  if (record.closing) return 'close';
  if (record.wanted === 'killed') return 'kill';
  if (record.move) return 'move';
  if (record.wanted === 'inactive') return 'pause';
  return ended ? 'complete' : 'run';
}
