import { eventTimeOf } from '../../api/event-time.js';
import type { Emission } from '../codec/stream-codec.js';
import { UNTRACKED } from '../links/frames.js';
import type { InboundBatch } from '../links/inbox.js';
import type { Route } from './routes.js';

/** How many different times a task remembers the splits of. */
const MAX_TIMES = 65_536;

/** The spout task that a tuple came of, and the id of its split there. */
export interface Lineage {
  readonly source: number;
  readonly serial: number;
}

export const NO_LINEAGE: Lineage = { source: UNTRACKED, serial: UNTRACKED };

export const isOfKnownSplit = (batch: InboundBatch, index: number): boolean =>
  batch.source(index) > UNTRACKED;

/** Finds a split for output that may come of several of a task's tuples. A wrong one would move that split's time. */
export class Lineages {
  /** Whether the current call may pass on a tuple whose split is not known. */
  mayBeUnknown = false;
  /** The fields that the timed bolts downstream read, if they have to tell a spout of them. */
  private readonly fields: readonly string[];
  /** Undefined before the first tuple, and NO_LINEAGE once tuples have come from several splits. */
  private only: Lineage | undefined;
  private readonly byTime = new Map<number, Lineage[]>();

  constructor(routes: readonly Route[]) {
    this.fields = [
      ...new Set(
        routes.filter(({ needsFeedback }) => needsFeedback).flatMap(({ bolt }) => bolt.built.time!.fields),
      ),
    ];
  }

  /** Notes which split a tuple's time is from. */
  note(batch: InboundBatch, index: number): void {
    if (this.fields.length === 0) return;
    if (!isOfKnownSplit(batch, index)) return void (this.mayBeUnknown = true);
    const lineage = { source: batch.source(index), serial: batch.serial(index) };
    const isSame = ({ source, serial }: Lineage): boolean =>
      source === lineage.source && serial === lineage.serial;
    this.only = !this.only || isSame(this.only) ? lineage : NO_LINEAGE;
    const time = this.timeIn(batch.codecs[batch.input(index)]!.fields, batch.values, batch.offset(index));
    if (Number.isNaN(time)) return;
    const known = this.byTime.get(time) ?? [];
    if (!known.some(isSame)) this.byTime.set(time, [lineage, ...known]);
    if (this.byTime.size > MAX_TIMES) this.byTime.delete(this.byTime.keys().next().value!);
  }

  /** A split that has certainly come as far as this output's time: one that gave that very time, or the only one. */
  of({ stream, values }: Emission): Lineage {
    const known = this.byTime.get(this.timeIn(stream.fields, values, 0));
    // Splits that gave the same time take turns, and a new one goes first, so that each is heard of.
    if (known) known.push(known.shift()!);
    return known?.at(-1) ?? (this.mayBeUnknown ? undefined : this.only) ?? NO_LINEAGE;
  }

  private timeIn(names: readonly string[], values: readonly unknown[], offset: number): number {
    const index = names.findIndex((name) => this.fields.includes(name));
    // The unit does not matter, as times are only compared.
    return index < 0 ? NaN : eventTimeOf(values[offset + index], 'ns');
  }
}
