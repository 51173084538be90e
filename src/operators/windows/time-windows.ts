import type { StateKey } from '../../api/index.js';
import type { Contents } from './contents.js';
import type { Grid } from './grid.js';
import type { WindowState } from './window-state.js';
import type { OperatorState } from '../../toolkit.js';
import { KEYS_AT_ONCE, type Closed, type Closing, type Windows } from './windows.js';

/** Each key's part of one pane. */
type Parts = OperatorState<StateKey, unknown>;

interface Pane {
  readonly start: number;
  /** The number of its store. A task cannot remove a store, so that of a finished pane is used again. */
  readonly slot: number;
}

/** A pane in the window that is being closed. */
interface ClosingPane {
  readonly parts: Parts;
  /** Whether a later window holds it too. */
  readonly kept: boolean;
}

/**
 * Tumbling and sliding windows. A pane is a store, with an entry for each key. It is entered only at the end of the
 * first window that holds it, which hands it on to the next. So a tuple costs the same however many windows
 * overlap, and empty ones cost nothing.
 */
export class TimeWindows implements Windows {
  /** By the start of each pane. */
  private readonly slots: OperatorState<number, number>;
  /** A stack, by place in it. */
  private readonly freeSlots: OperatorState<number, number>;
  private readonly stores: Parts[] = [];
  /** The pane that was found last, which the next tuple is nearly always in too. */
  private lastStart = NaN;
  private lastParts: Parts | undefined;
  /** For the keys that are being closed, the panes that each is in. It can be made again from state. */
  private closing: { keys: readonly StateKey[]; start: number; panes: ClosingPane[][] } | undefined;

  constructor(
    private readonly state: WindowState,
    private readonly grid: Grid,
    private readonly contents: Contents,
  ) {
    this.slots = state.store('panes');
    this.freeSlots = state.store('free-panes');
    for (let slot = 0; slot < (state.numbers.get('slots') ?? 0); slot++) this.partsIn(slot);
  }

  add(key: StateKey, time: number, tuple: unknown, watermark: number): 'late' | undefined {
    const { grid } = this;
    const late = time < watermark && grid.firstEnd(time) <= watermark;
    if (late && time < this.earliestStart(watermark)) return 'late';
    const start = grid.paneStart(time);
    const parts = start === this.lastStart ? this.lastParts : this.findPane(start);
    if (parts) parts.set(key, this.contents.add(parts.get(key), time, tuple));
    else {
      // Users' code runs first, while a throw can still be undone.
      const part = this.contents.add(undefined, time, tuple);
      this.addPane(start, grid.firstEnd(Math.max(time, watermark))).set(key, part);
    }
    return late ? 'late' : undefined;
  }

  /** Adds an empty pane, whose first window ends at `end`. */
  addPane(start: number, end: number): Parts {
    const { state, slots, freeSlots } = this;
    const top = freeSlots.size - 1;
    const slot = freeSlots.get(top) ?? state.next('slots');
    freeSlots.delete(top);
    if (!slots.has(start)) slots.set(start, slot);
    state.enter(end, { start, slot } satisfies Pane);
    state.retain(slot);
    return this.partsIn(slot);
  }

  holding(key: StateKey, time: number, watermark: number): Omit<Closed, 'spent'>[] {
    const { grid } = this;
    const windows = [];
    for (
      let end = grid.firstEnd(Math.max(time, watermark));
      grid.startOf(end) <= time;
      end = grid.firstEnd(end)
    ) {
      const start = grid.startOf(end);
      const parts: unknown[] = [];
      for (let pane = grid.paneStart(end - 1); pane >= start; pane = grid.paneStart(pane - 1)) {
        const part = this.findPane(pane)?.peek(key);
        if (part !== undefined) parts.push(part);
      }
      if (parts.length > 0) windows.push({ start, end, parts: parts.reverse() });
    }
    return windows;
  }

  keysEndingAt(end: number): StateKey[] {
    const byKey = this.panesByKey(end);
    const keys = [...byKey.keys()];
    if (keys.length <= KEYS_AT_ONCE)
      this.closing = { keys, start: this.grid.startOf(end), panes: [...byKey.values()] };
    return keys;
  }

  close({ end, keys }: Closing, index: number): Closed {
    if (this.closing?.keys !== keys) this.resumeClosing(end, keys);
    const { start } = this.closing!;
    const key = keys[index]!;
    const panes = this.closing!.panes[index]!;
    const parts = new Array<unknown>(panes.length);
    let spent = 0;
    for (let at = 0; at < panes.length; at++) {
      const pane = panes[at]!;
      parts[at] = pane.parts.peek(key);
      if (!pane.kept && pane.parts.delete(key)) spent++;
    }
    return { start, end, parts, spent };
  }

  ended(end: number): void {
    const { state, grid, slots, freeSlots } = this;
    const nextEnd = grid.firstEnd(end);
    const nextStart = grid.startOf(nextEnd);
    for (const { start, slot } of state.enteredAt<Pane>(end)) {
      if (start >= nextStart) state.enter(nextEnd, { start, slot } satisfies Pane);
      else {
        slots.delete(start);
        freeSlots.set(freeSlots.size, slot);
        state.release(slot);
      }
    }
    this.closing = undefined;
    this.lastStart = NaN;
  }

  earliestStart(watermark: number): number {
    return this.grid.startOf(this.grid.firstEnd(watermark));
  }

  earliestEnd(watermark: number): number {
    return this.grid.firstEnd(watermark);
  }

  private findPane(start: number): Parts | undefined {
    const slot = this.slots.get(start);
    if (slot === undefined) return undefined;
    this.lastStart = start;
    return (this.lastParts = this.stores[slot]);
  }

  private resumeClosing(end: number, keys: readonly StateKey[]): void {
    const all = this.panesAt(end);
    const panes = keys.map((key) => all.filter(({ parts }) => parts.has(key)));
    this.closing = { keys, start: this.grid.startOf(end), panes };
  }

  private panesAt(end: number): ClosingPane[] {
    const nextStart = this.earliestStart(end);
    const panes = this.state.enteredAt<Pane>(end).toSorted((a, b) => a.start - b.start);
    return panes.map(({ start, slot }) => ({ parts: this.stores[slot]!, kept: start >= nextStart }));
  }

  private panesByKey(end: number): Map<StateKey, ClosingPane[]> {
    const byKey = new Map<StateKey, ClosingPane[]>();
    for (const pane of this.panesAt(end)) {
      // Many keys are in one pane only, and can share this list.
      const alone = [pane];
      for (const key of pane.parts.keys()) {
        const panes = byKey.get(key);
        if (!panes) byKey.set(key, alone);
        else if (panes.length === 1) byKey.set(key, [panes[0]!, pane]);
        else panes.push(pane);
      }
    }
    return byKey;
  }

  private partsIn(slot: number): Parts {
    return (this.stores[slot] ??= this.state.parts(`pane-${slot}`));
  }
}
