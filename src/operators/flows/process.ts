import type { State, StateKey, Timers } from '../../api/index.js';
import { copyOf, OPERATOR_STORES } from '../../toolkit.js';
import { settled, type Site } from './errors.js';
import { decodeKey } from './keys.js';
import { logic, TIME, type Logic, type Stage } from './plan.js';
import { checkUnchanged } from './stored-settings.js';
import type { Cell, Processor } from './streams.js';

type AnyProcessor = Processor<unknown, unknown, unknown, unknown>;

/**
 * The end of input fires timers only up to the latest that is set by then. This timer is later than any, so those
 * that are set meanwhile fire too. No user's key is encoded as its key is.
 */
const LAST_TIMER = { key: '\0', at: Number.MAX_SAFE_INTEGER };

interface ProcessTask {
  readonly processor: AnyProcessor;
  readonly site: Site;
  readonly stage: Stage;
  readonly states: State<StateKey, unknown>;
  readonly timers: Timers;
  /** In event time, for each timer that was set for the past: the time of the value or timer that set it. */
  readonly setAt: State<StateKey, number> | undefined;
  /** In event time: the highest time of any value. A window's result may lie past all that the spouts had. */
  readonly times: State<'highest', number>;
}

/** Gives each key a state and a timer, and leaves the rest to the user's handlers. */
export function process(processor: AnyProcessor, site: Site, timed: boolean): Logic {
  return logic({
    stateful: true,
    holdMs: timed ? 0 : undefined,
    prepare(task, stage): ProcessTask {
      checkUnchanged(task, timed ? 'process in event time' : 'process by the clock');
      const { ttl, version, migrate } = processor;
      const states = task.state<StateKey>('states', { ttl, version, migrate });
      const setAt = timed ? task.state<StateKey, number>('set-at') : undefined;
      if (timed) task.timers.set(LAST_TIMER.key, LAST_TIMER.at);
      const times = task.state<'highest', number>(OPERATOR_STORES.times);
      return { processor, site, stage, states, timers: task.timers, setAt, times };
    },
    execute(tuple, _out, task) {
      const time = tuple[TIME] ?? 0;
      if (timed && !(time <= task.times.get('highest')!)) task.times.set('highest', time);
      const cell = new KeyCell(task, tuple.key, time);
      settled('onValue', site, processor.onValue(tuple.value, cell));
      cell.save();
    },
    onTimer({ key, at }, _out, task) {
      if (key === LAST_TIMER.key) return;
      // With the timer's own time, what it emits would be late further on.
      const cell = new KeyCell(task, key, timed ? (task.setAt!.get(key) ?? at) : 0);
      task.setAt?.delete(key);
      settled('onTimer', site, processor.onTimer?.(cell));
      cell.save();
      // After the end of input, a timer that keeps setting itself stops once it has passed the last value.
      if (at > (task.timers.endOfInput() ?? Infinity) && at > task.times.get('highest')!) cell.clearTimer();
    },
  });
}

class KeyCell implements Cell<unknown, unknown, unknown> {
  /** Undefined until a handler asks for it, since a key whose state is never touched need have none. */
  private current: unknown = undefined;

  constructor(
    private readonly task: ProcessTask,
    private readonly stateKey: StateKey,
    private readonly time: number,
  ) {}

  get key(): unknown {
    return decodeKey(this.stateKey);
  }

  get state(): unknown {
    if (this.current === undefined) this.current = this.task.states.get(this.stateKey);
    if (this.current === undefined) this.current = this.task.processor.initial();
    return this.current;
  }

  set state(state: unknown) {
    this.current = state;
    if (state === undefined) this.task.states.delete(this.stateKey);
  }

  clear(): void {
    this.state = undefined;
    this.clearTimer();
  }

  emit(value: unknown): void {
    // A copy, since the handler may go on to change the value.
    this.task.stage.give(copyOf(value), this.time);
  }

  timer(at: number | Date | undefined): void {
    const { timers, processor, site, setAt } = this.task;
    if (!processor.onTimer) throw site.fatal('process set a timer, but has no onTimer: give it one');
    if (at === undefined) return this.clearTimer();
    const before = timers.get(this.stateKey);
    timers.set(this.stateKey, at);
    if (Number(at) === before) return;
    if (Number(at) < this.time) setAt?.set(this.stateKey, this.time);
    else setAt?.delete(this.stateKey);
  }

  clearTimer(): void {
    this.task.timers.delete(this.stateKey);
    this.task.setAt?.delete(this.stateKey);
  }

  now(): number {
    return this.task.timers.now();
  }

  save(): void {
    if (this.current !== undefined) this.task.states.set(this.stateKey, this.current);
  }
}
