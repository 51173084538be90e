import type { State, Timer } from '../../api/state.js';
import type { Task } from '../../api/task.js';
import type { Contents } from './contents.js';
import { copy } from './copy.js';
import type { WindowKey } from './window-key.js';
import type { Closed, Windows, WindowTimers } from './windows.js';

interface Session {
  start: number;
  end: number;
  readonly pane: string;
}

interface Sessions {
  readonly key: WindowKey;
  /** In order, and apart. */
  readonly list: Session[];
  /** How many at the front have closed. They are removed in bulk, since a backlog makes the list long. */
  closed: number;
}

/** Each key has one timer, due no later than its first session's end. A tuple that extends a session leaves it be. */
export class SessionWindows implements Windows {
  private readonly byKey: State<string, Sessions>;
  private readonly timers: WindowTimers;

  constructor(
    task: Task,
    private readonly gap: number,
    private readonly contents: Contents,
  ) {
    this.byKey = task.state('window-open');
    this.timers = task.timers as WindowTimers;
    this.timers.reachBack(gap);
  }

  add(key: WindowKey, time: number, tuple: unknown): undefined {
    let sessions = this.byKey.get(key.id);
    if (!sessions) this.byKey.set(key.id, (sessions = { key: copy(key), list: [], closed: 0 }));
    const { list } = sessions;
    const end = time + this.gap;
    const index = firstEndingAfter(sessions, time);
    let session = list[index];
    if (!session || session.start >= end) {
      list.splice(index, 0, (session = { start: time, end, pane: `${time}@${key.id}` }));
      if (end < (this.timers.get(key.id) ?? Infinity)) this.timers.set(key.id, end);
    }
    this.contents.add(session.pane, time, tuple);
    session.start = Math.min(session.start, time);
    session.end = Math.max(session.end, end);

    const next = list[index + 1];
    if (next && next.start < end) {
      this.contents.absorb(session.pane, next.pane);
      session.end = next.end;
      list.splice(index + 1, 1);
    }
    this.timers.reachBack(session.end - session.start);
  }

  onTimer({ key: id, at }: Timer): Closed | undefined {
    const sessions = this.byKey.get(id as string)!;
    const { list, key } = sessions;
    const { start, end, pane } = list[sessions.closed]!;
    if (end > at) return void this.timers.set(id, end);

    const next = list[++sessions.closed];
    if (next) this.timers.set(id, next.end);
    else this.byKey.delete(key.id);
    if (sessions.closed * 2 >= list.length) {
      list.splice(0, sessions.closed);
      sessions.closed = 0;
    }
    return { start, end, key: copy(key.value), panes: [{ id: pane, keep: false }] };
  }
}

function firstEndingAfter({ list, closed }: Sessions, time: number): number {
  let low = closed;
  for (let high = list.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (list[middle]!.end > time) high = middle;
    else low = middle + 1;
  }
  return low;
}
