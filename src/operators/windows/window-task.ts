import { bolt, type Bolt } from '../../api/bolt.js';
import { fatal, TopologyError } from '../../api/errors.js';
import { quote, quoteAll } from '../../api/names.js';
import type { Output } from '../../api/output.js';
import type { State, Timer, Timers } from '../../api/state.js';
import type { Task } from '../../api/task.js';
import { RunningValues, TupleLists, type Aggregate, type Contents } from './contents.js';
import { CountWindows } from './count-windows.js';
import { SessionWindows } from './session-windows.js';
import type { Shape } from './shape.js';
import { TimeWindows } from './time-windows.js';
import type { WindowKey } from './window-key.js';
import type { Closed, Windows } from './windows.js';

/** The end of input fires timers up to the latest there is. This one takes in all that the others go on to set. */
const LAST_TIMER: Timer = { key: true, at: Number.MAX_SAFE_INTEGER };
const SHARED_SETTINGS = 'window key time fields streams timeout retry prepare execute finish cleanup'.split(
  ' ',
);

export type AnyOutput = Output<unknown, Record<string, unknown>>;

/** What a windowed bolt or join does. */
export interface WindowPlan {
  readonly shape: Shape;
  readonly key: unknown;
  readonly aggregate?: Aggregate<unknown, unknown> | undefined;
  readonly user: {
    readonly time?: unknown;
    prepare?(task: Task): unknown;
    finish?(out: AnyOutput, self: unknown): unknown;
    cleanup?(self: unknown): unknown;
  };
  fire(window: Omit<Closed, 'panes'>, out: AnyOutput, self: unknown): unknown;
}

/** Puts the hooks that windowed bolts and joins have in common around the way that each takes its input. */
export function boltFor(plan: WindowPlan, intake: Pick<Bolt, 'keyedBy' | 'execute' | 'inputs'>): unknown {
  return bolt({
    ...(intake as object),
    async prepare(task) {
      const windows = new WindowTask(task, plan);
      windows.self = await plan.user.prepare?.({ ...task, timers: readOnly(task.timers) });
      return windows;
    },
    onTimer: (timer, out, task) => task.onTimer(timer, out),
    finish: (out, task) => task.finish(out),
    cleanup: (task) => plan.user.cleanup?.(task.self),
  });
}

export function checkSettings(maker: string, definition: { execute?: unknown }, own: string): void {
  const known = [...SHARED_SETTINGS, own];
  const unknown = Object.keys(definition).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new TopologyError(`${maker} has no setting ${quote(unknown)}; it takes ${quoteAll(known)}`);
  if (typeof definition.execute !== 'function')
    throw new TopologyError(`${maker} has no execute: give it one`);
}

/** One task of a windowed bolt or join. */
export class WindowTask {
  /** What the user's `prepare` returned. */
  self: unknown;
  private readonly timers: Timers;
  private readonly contents: Contents;
  private readonly windows: Windows;
  private readonly settings: State<string, string>;
  /** A clock that is set back must not reopen a window. */
  private firedUpTo = -Infinity;

  constructor(
    task: Task,
    private readonly plan: WindowPlan,
  ) {
    const { shape, aggregate } = plan;
    this.settings = task.state('window-settings');
    this.checkUnchanged();
    this.timers = task.timers;
    this.timers.set(LAST_TIMER.key, LAST_TIMER.at);
    this.contents = aggregate ? new RunningValues(task, aggregate) : new TupleLists(task);
    this.windows =
      shape.kind === 'session'
        ? new SessionWindows(task, shape.gap, this.contents)
        : new (shape.kind === 'time' ? TimeWindows : CountWindows)(task, shape, this.contents);
  }

  add(key: WindowKey | string, tuple: unknown, out: AnyOutput): unknown {
    if (typeof key === 'string') return out.reject(key);
    return this.fire(this.windows.add(key, Math.max(this.timers.now(), this.firedUpTo), tuple), out);
  }

  onTimer(timer: Timer, out: AnyOutput): unknown {
    if (timer.key === LAST_TIMER.key) return undefined;
    this.firedUpTo = timer.at;
    return this.fire(this.windows.onTimer?.(timer), out);
  }

  async finish(out: AnyOutput): Promise<void> {
    for (const closed of this.windows.rest?.() ?? []) {
      await this.fire(closed, out);
      await out.ready();
    }
    this.settings.clear();
    await this.plan.user.finish?.(out, this.self);
  }

  private fire(closed: Closed | undefined, out: AnyOutput): unknown {
    if (!closed) return undefined;
    const { start, end, key, panes } = closed;
    return this.plan.fire({ start, end, key, ...this.contents.read(panes) }, out, this.self);
  }

  /** Stored panes mean nothing to windows that are cut another way. */
  private checkUnchanged(): void {
    const { shape, key, aggregate, user } = this.plan;
    const now = JSON.stringify({ ...shape, key, aggregate: !!aggregate, eventTime: !!user.time });
    const before = this.settings.get('windows');
    if (before === undefined) this.settings.set('windows', now);
    else if (before !== now) {
      throw fatal(
        `the stored windows are ${before}, and cannot become ${now}: change them back, or submit with --fresh`,
      );
    }
  }
}

function readOnly(timers: Timers): Timers {
  const refuse = (): never => {
    throw fatal('the timers of a windowed bolt belong to its windows: set yours in a bolt with onTimer');
  };
  return {
    set: refuse,
    get: refuse,
    delete: refuse,
    now: () => timers.now(),
    watermark: () => timers.watermark(),
  };
}
