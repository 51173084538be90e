import type { State, Timer } from '../../api/state.js';
import type { Task } from '../../api/task.js';
import type { Contents } from './contents.js';
import { copy } from './copy.js';
import { firstEnd, paneStart, type Stride } from './shape.js';
import type { WindowKey } from './window-key.js';
import type { Closed, Windows, WindowTimers } from './windows.js';

interface Open {
  readonly key: WindowKey;
  /** Where its panes start. */
  readonly panes: number[];
}

/**
 * Tumbling and sliding windows. A pane is entered only in the first window that holds it, which hands it on to
 * the next as it closes. So a tuple costs the same however many windows overlap, and empty ones cost nothing.
 */
export class TimeWindows implements Windows {
  /** Each has a timer of the same name. */
  private readonly open: State<string, Open>;
  private readonly timers: WindowTimers;

  constructor(
    task: Task,
    private readonly stride: Stride,
    private readonly contents: Contents,
  ) {
    this.open = task.state('window-open');
    this.timers = task.timers as WindowTimers;
    this.timers.reachBack(stride.length);
    this.timers.slideMs = stride.slide;
  }

  add(key: WindowKey, time: number, tuple: unknown): undefined {
    const pane = paneStart(this.stride, time);
    if (this.contents.add(`${pane}@${key.id}`, time, tuple))
      this.enter(key, firstEnd(this.stride, time), [pane]);
  }

  onTimer({ key: id, at: end }: Timer): Closed {
    const { length, slide } = this.stride;
    const { key, panes } = this.open.get(id as string)!;
    const start = end - length;
    const keeps = (pane: number): boolean => pane >= start + slide;
    this.open.delete(id as string);
    panes.sort((a, b) => a - b);
    if (panes.some(keeps)) this.enter(key, end + slide, panes.filter(keeps));
    const uses = panes.map((pane) => ({ id: `${pane}@${key.id}`, keep: keeps(pane) }));
    return { start, end, key: key.value, panes: uses };
  }

  private enter(key: WindowKey, end: number, panes: number[]): void {
    const id = `${end}@${key.id}`;
    const later = this.open.get(id)?.panes ?? [];
    this.open.set(id, { key: copy(key), panes: panes.concat(later) });
    this.timers.set(id, end);
  }
}
