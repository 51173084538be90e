import type { StateKey } from '../../api/index.js';
import type { Contents } from './contents.js';
import { EvenGrid } from './grid.js';
import type { WindowState } from './window-state.js';
import type { OperatorState } from '../../toolkit.js';
import type { Closed, Closing, Windows } from './windows.js';

/** Past all times, so only the end of input fires its timer. The windows that are not full end then. */
const END_OF_INPUT = 9e15;

interface Pane {
  /** Where in the count it starts. */
  readonly place: number;
  /** When its first tuple came. */
  readonly time: number;
  /** The key of its part. */
  readonly id: number;
}

/** One key's tuples. */
interface Run {
  seen: number;
  readonly panes: Pane[];
  lastTime: number;
}

/** Tumbling and sliding windows over each key's tuples, in order of arrival. */
export class CountWindows implements Windows {
  private readonly runs: OperatorState<StateKey, Run>;
  private readonly parts: OperatorState<number, unknown>;
  private readonly grid: EvenGrid;

  constructor(
    private readonly state: WindowState,
    private readonly stride: { readonly length: number; readonly slide: number },
    private readonly contents: Contents,
  ) {
    this.runs = state.store('counts');
    this.parts = state.parts();
    this.grid = new EvenGrid(stride.length, stride.slide);
    state.timers.set(END_OF_INPUT, END_OF_INPUT);
  }

  add(key: StateKey, time: number, tuple: unknown): Closed | undefined {
    const { grid, contents, parts } = this;
    let run = this.runs.get(key);
    if (!run) this.runs.set(key, (run = { seen: 0, panes: [], lastTime: time }));
    const place = grid.paneStart(run.seen);
    if (place === run.seen) run.panes.push({ place, time, id: this.state.next('parts') });
    const { id } = run.panes.at(-1)!;
    parts.set(id, contents.add(parts.get(id), run.seen, tuple));
    run.lastTime = Math.max(run.lastTime, time);
    const end = grid.firstEnd(run.seen++);
    return run.seen === end ? this.take(key, run, grid.startOf(grid.firstEnd(end))) : undefined;
  }

  /** Takes over a key's tuples that were stored in another form. */
  adopt(key: StateKey, run: Omit<Run, 'panes'>, panes: (Omit<Pane, 'id'> & { part: unknown })[]): void {
    const stored = panes.map(({ place, time, part }) => {
      const id = this.state.next('parts');
      this.parts.set(id, part);
      return { place, time, id };
    });
    this.runs.set(key, { ...run, panes: stored });
  }

  keysEndingAt(): StateKey[] {
    const keys: StateKey[] = [];
    for (const key of [...this.runs.keys()]) {
      const run = this.runs.peek(key)!;
      if (run.seen % this.stride.slide > 0) keys.push(key);
      // These tuples have all been in a window already.
      else for (const part of this.take(key, run, Infinity).parts) this.contents.drop(part);
    }
    return keys;
  }

  close({ keys }: Closing, index: number): Closed {
    const key = keys[index]!;
    return this.take(key, this.runs.peek(key)!, Infinity);
  }

  private take(key: StateKey, run: Run, keepFrom: number): Closed {
    const { panes, lastTime } = run;
    const parts = panes.map(({ id }) => this.parts.peek(id));
    const kept = panes.filter(({ place }) => place >= keepFrom);
    for (const { place, id } of panes) if (place < keepFrom) this.parts.delete(id);
    if (kept.length === 0) this.runs.delete(key);
    else this.runs.set(key, { ...run, panes: kept });
    return { start: panes[0]!.time, end: lastTime + 1, parts, spent: panes.length - kept.length };
  }
}
