import { Heap, type OperatorState } from '../../toolkit.js';
import type { StateKey } from '../../api/index.js';
import type { Contents } from './contents.js';
import type { WindowState } from './window-state.js';
import type { Closed, Closing, Windows } from './windows.js';

/** Sessions that ended up to this time may have been given without a record of it. */
const UNRECORDED_UP_TO = 'unrecorded';
const LOOKS_PER_GAP = 16;

interface Session {
  start: number;
  end: number;
  /** The key of its part. */
  readonly id: number;
}

/** One key's sessions. */
interface Sessions {
  /** In order, and apart. */
  readonly list: Session[];
  /** How many at the front have closed. They are removed in bulk, since a backlog makes the list long. */
  readonly closed: number;
  /** A tuple from before this time may belong to a session that has been given. */
  readonly floor: number;
  /** When the key is next looked at: by the end of its first session. Extending that session does not move this. */
  due: number;
}

interface Start {
  readonly key: StateKey;
  readonly start: number;
}

/** Session windows. In event time, a key is remembered for a gap after its last session, to tell late tuples by. */
export class SessionWindows implements Windows {
  private readonly byKey: OperatorState<StateKey, Sessions>;
  private readonly parts: OperatorState<number, unknown>;
  /** The start of each key's first session, among some that are gone. It is made once the earliest is asked for. */
  private starts: Heap<Start> | undefined;

  constructor(
    private readonly state: WindowState,
    private readonly gap: number,
    private readonly contents: Contents,
  ) {
    this.byKey = state.store('sessions');
    this.parts = state.parts();
  }

  add(key: StateKey, latest: number, tuple: unknown, watermark: number, time = latest): 'late' | undefined {
    const { contents, parts } = this;
    const end = latest + this.gap;
    const known = this.byKey.get(key) ?? this.noSessions(watermark);
    const { list } = known;
    const index = firstEndingAfter(known, time);
    const session = list[index] && list[index].start < end ? list[index] : undefined;
    if (time < watermark && (time < known.floor || (session?.end ?? end) <= watermark)) return 'late';
    if (!session) return void this.insert(key, known, index, time, end, contents.add(undefined, time, tuple));

    let part = contents.add(parts.get(session.id), time, tuple);
    if (time < session.start) this.starts?.push({ key, start: time });
    session.start = Math.min(session.start, time);
    session.end = Math.max(session.end, end);
    for (let next; (next = list[index + 1]) && next.start < end;) {
      part = contents.merge(part, parts.get(next.id));
      this.remove(next);
      session.end = Math.max(session.end, next.end);
      list.splice(index + 1, 1);
    }
    parts.set(session.id, part);
    return undefined;
  }

  holding(key: StateKey, time: number, watermark: number): Omit<Closed, 'spent'>[] {
    const known = this.byKey.peek(key);
    const session = known?.list[firstEndingAfter(known, time)];
    if (!session || session.start > time || session.end <= watermark) return [];
    return [{ start: session.start, end: session.end, parts: [this.parts.peek(session.id)] }];
  }

  /** Takes over a session that was stored in another form. Call for each key's in order. */
  adopt(key: StateKey, start: number, end: number, part: unknown): void {
    const known = this.byKey.get(key) ?? this.noSessions(-Infinity);
    this.insert(key, known, known.list.length, start, end, part);
  }

  /** Says that any key may have had a session which ended by this time. */
  assumeGivenUpTo(time: number): void {
    this.state.numbers.set(UNRECORDED_UP_TO, time);
  }

  keysEndingAt(end: number): StateKey[] {
    const keys: StateKey[] = [];
    for (const key of this.state.enteredAt<StateKey>(end)) {
      if (this.byKey.peek(key)?.due !== end) continue;
      const known = this.byKey.get(key)!;
      const first = known.list[known.closed];
      if (!first) this.byKey.delete(key);
      else if (first.end > end) this.enter(key, known, this.lookAt(first.end, end));
      else {
        keys.push(key);
        const forgetAt = this.state.eventTime ? this.stepBefore(end + this.gap) + this.step : Infinity;
        const next = known.list[known.closed + 1]?.end ?? forgetAt;
        this.enter(key, known, next);
      }
    }
    return keys;
  }

  close({ keys }: Closing, index: number): Closed {
    const key = keys[index]!;
    const { list, closed: before, due } = this.byKey.peek(key)!;
    const session = list[before]!;
    const { start, end } = session;
    const parts = [this.parts.peek(session.id)];
    this.remove(session);
    const closed = before + 1;
    const rest = closed * 2 >= list.length ? { list: list.slice(closed), closed: 0 } : { list, closed };
    if (due === Infinity) this.byKey.delete(key);
    else this.byKey.set(key, { ...rest, floor: end, due });
    if (list[closed]) this.starts?.push({ key, start: list[closed].start });
    return { start, end, parts, spent: 1 };
  }

  earliestStart(watermark: number): number {
    let { starts } = this;
    if (!starts || starts.size > 2 * this.byKey.size + 1024) {
      starts = this.starts = new Heap<Start>((a, b) => a.start < b.start);
      for (const key of this.byKey.keys()) {
        const start = this.firstStartOf(key);
        if (start !== undefined) starts.push({ key, start });
      }
    }
    while (starts.first && this.firstStartOf(starts.first.key) !== starts.first.start) starts.removeFirst();
    return Math.min(watermark - this.gap, starts.first?.start ?? Infinity);
  }

  earliestEnd(watermark: number): number {
    return watermark;
  }

  /** A key that is not remembered has had no session for a gap. */
  private noSessions(watermark: number): Sessions {
    const floor = Math.max(watermark - this.gap, this.state.numbers.get(UNRECORDED_UP_TO) ?? -Infinity);
    return { list: [], closed: 0, floor, due: Infinity };
  }

  private insert(
    key: StateKey,
    known: Sessions,
    index: number,
    start: number,
    end: number,
    part: unknown,
  ): void {
    const id = this.state.next('parts');
    known.list.splice(index, 0, { start, end, id });
    this.byKey.set(key, known);
    this.parts.set(id, part);
    this.state.retain(id);
    if (index === known.closed) this.starts?.push({ key, start });
    if (end < known.due) this.enter(key, known, this.lookAt(end, start));
  }

  /**
   * When to look at a session that ends at `end`. It may well be extended, so the first look is at a round time,
   * whose timer many keys share. Only a session that is about to end gets a timer of its own.
   */
  private lookAt(end: number, after: number): number {
    const round = this.stepBefore(end);
    return this.state.eventTime && round > after ? round : end;
  }

  private stepBefore(time: number): number {
    return Math.floor(time / this.step) * this.step;
  }

  private get step(): number {
    return Math.ceil(this.gap / LOOKS_PER_GAP);
  }

  private remove({ id }: Session): void {
    this.parts.delete(id);
    this.state.release(id);
  }

  private enter(key: StateKey, known: Sessions, due: number): void {
    known.due = due;
    if (due < Infinity) this.state.enter(due, key);
  }

  private firstStartOf(key: StateKey): number | undefined {
    const known = this.byKey.peek(key);
    return known?.list[known.closed]?.start;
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
