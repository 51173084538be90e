import type { Chain, Stamp } from '../../cluster/checkpoint-record.js';
import type { TaskState } from '../state/task-state.js';
import type { BarrierOrder, Saved } from './messages.js';

export interface TaskSave extends Partial<Omit<Saved, 'checkpoint' | 'chains'>> {
  /** Set if its state has changed. */
  readonly changed?: { readonly chain: Chain; readonly segment: Uint8Array } | undefined;
}

/** `segment` is what the state has just saved. */
export function changeOf(
  component: string,
  index: number,
  state: TaskState,
  segment: Uint8Array | undefined,
): TaskSave['changed'] {
  return segment && { segment, chain: { component, index, segments: state.stamps } };
}

/** A task's part in checkpoints. */
export interface Participant {
  readonly component: { readonly name: string };
  hear(order: BarrierOrder): void;
  /** Whether nothing is under way that a barrier would cut in two. If something is, it sees to that. */
  readyForBarrier(): boolean;
  save(stamp: Stamp): TaskSave;
  /** Whether it has done all that waited for the last committed checkpoint. */
  readonly caughtUp: boolean;
}
