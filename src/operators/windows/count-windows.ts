import type { State } from '../../api/state.js';
import type { Task } from '../../api/task.js';
import type { Contents } from './contents.js';
import { copy } from './copy.js';
import { firstEnd, paneStart, type Stride } from './shape.js';
import type { WindowKey } from './window-key.js';
import type { Closed, Windows } from './windows.js';

interface Run {
  readonly key: WindowKey;
  seen: number;
  /** Each starts at a place in the count. */
  panes: { readonly place: number; readonly time: number }[];
  lastTime: number;
}

/** Tumbling and sliding windows over each key's tuples, in order of arrival. */
export class CountWindows implements Windows {
  private readonly runs: State<string, Run>;

  constructor(
    task: Task,
    private readonly stride: Stride,
    private readonly contents: Contents,
  ) {
    this.runs = task.state('window-open');
  }

  add(key: WindowKey, time: number, tuple: unknown): Closed | undefined {
    const { length, slide } = this.stride;
    let run = this.runs.get(key.id);
    if (!run) this.runs.set(key.id, (run = { key: copy(key), seen: 0, panes: [], lastTime: time }));
    const place = paneStart(this.stride, run.seen);
    if (this.contents.add(`${place}@${key.id}`, run.seen, tuple)) run.panes.push({ place, time });
    run.lastTime = Math.max(run.lastTime, time);
    const end = firstEnd(this.stride, run.seen++);
    return run.seen === end ? this.close(run, end + slide - length) : undefined;
  }

  *rest(): Iterable<Closed> {
    for (const run of this.runs.values()) {
      const closed = this.close(run, Infinity);
      if (run.seen % this.stride.slide > 0) yield closed;
      // These have all been in a window already, and are read only to remove them.
      else this.contents.read(closed.panes);
    }
  }

  private close(run: Run, keepFrom: number): Closed {
    const { key, panes, lastTime } = run;
    run.panes = panes.filter(({ place }) => place >= keepFrom);
    if (run.panes.length === 0) this.runs.delete(key.id);
    const uses = panes.map(({ place }) => ({ id: `${place}@${key.id}`, keep: place >= keepFrom }));
    return { start: panes[0]!.time, end: lastTime + 1, key: copy(key.value), panes: uses };
  }
}
