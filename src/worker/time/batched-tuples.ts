import { eventTimeOf } from '../../api/event-time.js';
import type { StateKey } from '../../api/state.js';
import type { Emission } from '../codec/stream-codec.js';
import { UNTRACKED } from '../links/frames.js';
import type { Epoch, InboundBatch } from '../links/inbox.js';
import { isBolt, type Component } from '../model/component.js';
import type { Route } from './routes.js';

/** How many different times a task remembers the splits of. */
const MAX_TIMES = 65_536;

export interface Lineage {
  readonly source: number;
  readonly serial: number;
}

export const NO_LINEAGE: Lineage = { source: UNTRACKED, serial: UNTRACKED };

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
  private readonly untilTimer = new Map<StateKey, Epoch>();
  /** Timers that no tuple set. They wait for the tuples that come next. */
  private readonly unclaimed = new Set<StateKey>();
  /** The fields that the timed bolts downstream read, if they have to tell a spout of them. */
  private readonly fields: readonly string[];
  /** Undefined before the first tuple, and NO_LINEAGE once tuples have come from several splits. */
  private only: Lineage | undefined;
  private readonly byTime = new Map<number, Lineage[]>();

  constructor(
    routes: readonly Route[],
    private readonly hook: 'flush' | 'tick' | undefined,
  ) {
    this.fields = [
      ...new Set(
        routes.filter(({ needsFeedback }) => needsFeedback).flatMap(({ bolt }) => bolt.built.time!.fields),
      ),
    ];
  }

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
    this.untilTimer.set(key, epoch);
    epoch.unfinished++;
  }

  /** Call once the timer has fired, or is deleted. */
  timerGone(key: StateKey): void {
    const epoch = this.untilTimer.get(key);
    if (epoch) epoch.unfinished--;
    this.untilTimer.delete(key);
    this.unclaimed.delete(key);
  }

  hookReturned(hook: string): void {
    if (hook !== this.hook) return;
    for (const epoch of this.untilHook) epoch.unfinished--;
    this.untilHook.clear();
  }

  /** Notes which split a tuple's time is from. */
  note(batch: InboundBatch, index: number): void {
    const lineage = { source: batch.source(index), serial: batch.serial(index) };
    if (this.fields.length === 0 || lineage.source < UNTRACKED) return;
    const isSame = ({ source, serial }: Lineage): boolean =>
      source === lineage.source && serial === lineage.serial;
    this.only = !this.only || isSame(this.only) ? lineage : NO_LINEAGE;
    const time = this.timeIn(batch.codecs[batch.input(index)]!.fields, batch.values, batch.offset(index));
    if (Number.isNaN(time)) return;
    const known = this.byTime.get(time) ?? [];
    if (!known.some(isSame)) this.byTime.set(time, [...known, lineage]);
    if (this.byTime.size > MAX_TIMES) this.byTime.delete(this.byTime.keys().next().value!);
  }

  /** A split that has certainly come as far as this output's time: one that gave that very time, or the only one. */
  lineageOf({ stream, values }: Emission): Lineage {
    const known = this.byTime.get(this.timeIn(stream.fields, values, 0));
    // Splits that gave the same time take turns, so that each is heard of.
    if (known) known.push(known.shift()!);
    return known?.[0] ?? this.only ?? NO_LINEAGE;
  }

  private timeIn(names: readonly string[], values: readonly unknown[], offset: number): number {
    const index = names.findIndex((name) => this.fields.includes(name));
    // The unit does not matter, as times are only compared.
    return index < 0 ? NaN : eventTimeOf(values[offset + index], 'ns');
  }
}
