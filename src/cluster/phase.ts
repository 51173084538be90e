import type { Outcome, TopologyRecord } from './stores/topology-record.js';

/** Where a run is in its life. `transitions.ts` has the ways from one phase to the next. */
export type Phase =
  /** No slot can be had for it. */
  | { readonly name: 'waiting' }
  /** Nothing is under way but what the operator wants, `active` or `inactive`. */
  | { readonly name: 'steady' }
  /** It drains, before it moves to other slots or switches to other code. */
  | { readonly name: 'moving'; readonly move: string; readonly update: boolean }
  /** Its new code has yet to start, and can still be reverted. */
  | { readonly name: 'deploying'; readonly submission: string; readonly resume: boolean }
  /** It drains, before it ends. */
  | { readonly name: 'killing' }
  /** Its processes exit. A kill overrides how it had ended before. */
  | { readonly name: 'ended'; readonly as: Outcome['kind'] }
  /** It was killed, and only its checkpoint is left. */
  | { readonly name: 'kept' };

export function phaseOf(record: TopologyRecord): Phase {
  const { wanted, outcome, move, fallback, submission } = record;
  if (record.remains === 'kept') return { name: 'kept' };
  if (outcome) return { name: 'ended', as: wanted === 'killed' ? wanted : outcome.kind };
  if (wanted === 'killed') return { name: 'killing' };
  if (record.workers.length === 0) return { name: 'waiting' };
  if (move) return { name: 'moving', move: move.id, update: move.update !== undefined };
  if (fallback) return { name: 'deploying', submission, resume: fallback.outcome !== undefined };
  return { name: 'steady' };
}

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

/** The phase in the words that operators see, with how far the workers have followed. */
export function statusOf(record: TopologyRecord): TopologyStatus {
  const phase = phaseOf(record);
  switch (phase.name) {
    case 'waiting':
    case 'killing':
      return phase.name;
    case 'kept':
      return 'killed';
    case 'ended':
      return phase.as === 'killed' ? 'killing' : phase.as;
    case 'moving':
      return phase.update ? 'updating' : 'rebalancing';
    case 'deploying':
      return phase.resume ? progressOf(record) : 'updating';
    case 'steady':
      return progressOf(record);
  }
}

function progressOf({ wanted, reached, generation, command }: TopologyRecord): TopologyStatus {
  if (reached?.generation !== generation) return reached ? 'recovering' : 'starting';
  if (reached.command === command) return wanted;
  return wanted === 'active' ? 'activating' : 'deactivating';
}
