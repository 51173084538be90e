import type { StateKey, Task, Timers, Versioned } from '../../api/index.js';
import type { OperatorState } from '../../toolkit.js';
import { decodeKey, encodeKey } from './keys.js';
import { Lists } from './lists.js';
import { Matcher, type JoinSettings } from './matcher.js';
import { logic, TIME, type Logic, type OperatorOutput, type Sent, type Stage } from './plan.js';
import { checkUnchanged } from './stored-settings.js';

export function joinLatestByArrival(
  settings: JoinSettings,
  ttlMs: number | undefined,
  versioned: Versioned,
): Logic {
  return logic({
    stateful: true,
    untimedInput: 'right',
    prepare(task, stage) {
      checkUnchanged(task, 'joinLatest by arrival');
      const table = task.state('table', { ...versioned, ttl: ttlMs }) as OperatorState<StateKey, unknown>;
      return { stage, table, matcher: new Matcher(task, stage, settings) };
    },
    execute: {
      left(tuple, out, { stage, table, matcher }) {
        const key = matcher.keyOf('left', tuple);
        const time = tuple[TIME] ?? 0;
        if (table.has(tuple.key)) stage.give({ key, left: tuple.value, right: table.peek(tuple.key) }, time);
        else matcher.unmatched('left', decodeKey(tuple.key), tuple.value, time, out);
      },
      right(tuple, _out, { table, matcher }) {
        if (matcher.keyOf('right', tuple) !== undefined) table.set(tuple.key, tuple.value);
      },
    },
  });
}

export function joinLatestByEventTime(
  settings: JoinSettings,
  ttlMs: number | undefined,
  versioned: Versioned,
): Logic {
  return logic({
    stateful: true,
    holdMs: 1,
    prepare: (task, stage) =>
      new VersionedTable(task, stage, new Matcher(task, stage, settings), ttlMs ?? Infinity, versioned),
    execute: {
      left: (tuple, out, table) => table.addLeft(tuple, out),
      right: (tuple, out, table) => table.addRight(tuple, out),
    },
    onTimer: ({ key, at }, out, table) =>
      typeof key === 'number' ? table.joinWaiting(key, out) : table.expire(key, at),
  });
}

type Version = readonly [time: number, value: unknown];

interface Versions {
  /** In order of time. */
  readonly list: Version[];
  /** Set once older ones have been dropped. */
  readonly trimmed: boolean;
}

/** A left value waits until the watermark has passed it, and then gets the version that its key had at its time. */
class VersionedTable {
  private readonly versions: OperatorState<StateKey, Versions>;
  /** By the time at which they are due. */
  private readonly waiting: Lists<readonly [key: StateKey, value: unknown, time: number]>;
  private readonly timers: Timers;

  constructor(
    task: Task,
    private readonly stage: Stage,
    private readonly matcher: Matcher,
    private readonly ttlMs: number,
    { version, migrate }: Versioned,
  ) {
    checkUnchanged(task, 'joinLatest in event time');
    this.versions = task.state<StateKey, Versions>('versions', {
      version,
      migrate:
        migrate &&
        ((old: Versions, from) => ({
          ...old,
          list: old.list.map(([time, value]) => [time, migrate(value, from)]),
        })),
    }) as typeof this.versions;
    this.waiting = new Lists(task, 'waiting');
    this.timers = task.timers;
  }

  addLeft(tuple: Sent, out: OperatorOutput): void {
    const { key, value } = tuple;
    const time = tuple[TIME]!;
    const { list, trimmed } = this.versions.peek(key) ?? {};
    this.matcher.keyOf('left', tuple);
    const isBehind = time < this.timers.watermark();
    // The table's row for this value's time may have been dropped, so the value is late.
    if (isBehind && (list ? trimmed && time < list[0]![0] : this.ttlMs < Infinity)) return out.late();
    if (isBehind) return this.join(key, value, time, out);
    const due = Math.floor(time) + 1;
    this.waiting.append(due, [key, value, time]);
    this.timers.set(due, due);
  }

  addRight(tuple: Sent, out: OperatorOutput): void {
    const { key, value } = tuple;
    if (this.matcher.keyOf('right', tuple) === undefined) return;
    const time = tuple[TIME]!;
    const watermark = this.timers.watermark();
    const { list = [], trimmed = false } = this.versions.get(key) ?? {};
    list.splice(countUpTo(list, time), 0, [time, value]);
    // Timers fire before the next tuple, so no left value from before the watermark's millisecond still waits.
    const spent = Math.max(0, countUpTo(list, Math.floor(watermark) - 1) - 1);
    list.splice(0, spent);
    this.versions.set(key, { list, trimmed: trimmed || spent > 0 });
    if (this.ttlMs < Infinity) this.timers.set(encodeKey([key]), this.expiryOf(list));
    if (time < watermark) out.late();
  }

  joinWaiting(due: number, out: OperatorOutput): void {
    for (const [key, value, time] of this.waiting.take(due)) this.join(key, value, time, out);
  }

  /** An update may have raised the ttl, or removed it, since the timer was set. */
  expire(timer: StateKey, at: number): void {
    const key = (decodeKey(timer) as StateKey[])[0]!;
    const due = this.expiryOf(this.versions.peek(key)!.list);
    if (due <= at) this.versions.delete(key);
    else if (due < Infinity) this.timers.set(timer, due);
  }

  private expiryOf(list: readonly Version[]): number {
    return list.at(-1)![0] + this.ttlMs + 1;
  }

  private join(key: StateKey, left: unknown, time: number, out: OperatorOutput): void {
    const list = this.versions.peek(key)?.list ?? [];
    const version = list[countUpTo(list, time) - 1];
    if (version && time < version[0] + this.ttlMs)
      this.stage.give({ key: decodeKey(key), left, right: version[1] }, time);
    else this.matcher.unmatched('left', decodeKey(key), left, time, out);
  }
}

/** How many versions have this time, or an earlier one. */
function countUpTo(list: readonly Version[], time: number): number {
  let low = 0;
  for (let high = list.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (list[middle]![0] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}
