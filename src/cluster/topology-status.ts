import type { TopologyRecord } from './topology-record.js';

export type TopologyStatus =
  | 'waiting'
  | 'starting'
  | 'recovering'
  | 'activating'
  | 'active'
  | 'deactivating'
  | 'inactive'
  | 'rebalancing'
  | 'updating'
  | 'killing'
  | 'killed'
  | 'completed'
  | 'failed';

export function statusOf(record: TopologyRecord): TopologyStatus {
  const { wanted, outcome, reached, move, fallback } = record;
  if (record.remains === 'kept') return 'killed';
  if (wanted === 'killed' || outcome?.kind === 'killed') return 'killing';
  if (outcome) return outcome.kind;
  if (record.workers.length === 0) return 'waiting';
  if (move?.update || (fallback && !fallback.outcome)) return 'updating';
  if (move) return 'rebalancing';
  if (reached?.generation !== record.generation) return reached ? 'recovering' : 'starting';
  if (reached.command === record.command) return wanted;
  return wanted === 'active' ? 'activating' : 'deactivating';
}
