import type { StateKey } from '../../api/state.js';
import type { Epoch } from '../links/inbox.js';
import { isBolt, type Component } from '../model/component.js';

/** Whether a bolt with no `time` has one of these hooks, and could pass earlier tuples on from it. */
function emitsLater(
  component: Component,
  hooks: readonly ('tick' | 'flush' | 'onTimer' | 'finish')[],
): boolean {
  if (!isBolt(component) || component.built.time) return false;
  const { definition } = component.built;
  return definition.batches !== false && hooks.some((hook) => definition[hook] !== undefined);
}

export const mayBatch = (component: Component): boolean =>
  emitsLater(component, ['tick', 'flush', 'onTimer']);
export const mayEmitAtFinish = (component: Component): boolean => emitsLater(component, ['finish']);

/**
 * For one task of a bolt that may batch. A tuple that it has executed may still be in its locals or state, so the
 * watermarks behind it wait: for the next `flush`, or else `tick`, and for the timers that it set.
 */
export class BatchedTuples {
  private readonly untilHook = new Set<Epoch>();
  private readonly untilTimer = new Map<StateKey, { readonly epoch: Epoch; readonly ordinal: number }>();
  /** Timers that no tuple set. They wait for the tuples that come next. */
  private readonly unclaimed = new Set<StateKey>();
  private timersSet = 0;
  /** What the tuples of unknown splits wait for: the hook, and so many of the timers up to an ordinal. */
  private unknown = { untilHook: false, timers: 0, upTo: 0 };

  constructor(private readonly hook: 'flush' | 'tick' | undefined) {}

  /** Call for each tuple that is executed and not held, and at the start for what state may have kept. */
  keep(epoch: Epoch): void {
    if (this.unclaimed.size > 0) for (const key of this.unclaimed) this.timerSet(key, epoch);
    if (!this.hook || this.untilHook.has(epoch)) return;
    this.untilHook.add(epoch);
    epoch.unfinished++;
  }

  /** A timer that is put off goes on waiting for the same tuples. */
  timerSet(key: StateKey, epoch: Epoch | undefined): void {
    if (this.untilTimer.has(key)) return;
    if (!epoch) return void this.unclaimed.add(key);
    this.unclaimed.delete(key);
    this.untilTimer.set(key, { epoch, ordinal: ++this.timersSet });
    epoch.unfinished++;
  }

  /** Call once the timer has fired, or is deleted. */
  timerGone(key: StateKey): void {
    const timer = this.untilTimer.get(key);
    if (timer) timer.epoch.unfinished--;
    if (timer && timer.ordinal <= this.unknown.upTo) this.unknown.timers--;
    this.untilTimer.delete(key);
    this.unclaimed.delete(key);
  }

  hookReturned(hook: string): void {
    if (hook !== this.hook) return;
    for (const epoch of this.untilHook) epoch.unfinished--;
    this.untilHook.clear();
    this.unknown.untilHook = false;
  }

  /** Call after `keep`, if it is not known which split that was from: at a restore, or for a replayed letter. */
  keepUnknown(): void {
    this.unknown = { untilHook: this.hook !== undefined, timers: this.untilTimer.size, upTo: this.timersSet };
  }

  get hasUnknown(): boolean {
    return this.unknown.untilHook || this.unknown.timers > 0;
  }
}
