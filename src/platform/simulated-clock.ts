import type { Cancel, Clock } from './clock.js';
import { Heap } from '../values/heap.js';

interface Timer {
  readonly due: number;
  readonly order: number;
  /** Cleared on cancelling; the heap drops such a timer when it reaches the top. */
  callback: (() => void) | undefined;
}

const DEFAULT_START = Date.UTC(2030, 0, 1);
const MAX_TIMERS_PER_INSTANT = 1_000_000;
const SETTLES_PER_REAL_TURN = 1024;

/** A clock that moves only when told to. Drive it from one place at a time. */
export class SimulatedClock implements Clock {
  private readonly timers = new Heap(precedes);
  private elapsed = 0;
  private scheduled = 0;
  private firedThisInstant = 0;
  private settles = 0;

  constructor(private readonly startEpochMs = DEFAULT_START) {}

  now(): number {
    return this.startEpochMs + Math.floor(this.elapsed);
  }

  monotonic(): number {
    return this.elapsed;
  }

  after(ms: number, callback: () => void): Cancel {
    const timer: Timer = { due: this.elapsed + (ms > 0 ? ms : 0), order: this.scheduled++, callback };
    this.timers.push(timer);
    return () => {
      timer.callback = undefined;
    };
  }

  soon(callback: () => void): void {
    this.timers.push({ due: this.elapsed, order: this.scheduled++, callback });
  }

  /** Fires, in order, every timer that falls due within `ms`. */
  async advance(ms: number): Promise<void> {
    const end = this.elapsed + ms;
    do await this.settle();
    while (this.fireNext(end));
    this.moveTo(end);
  }

  /** Fires timers until the condition holds. Throws if it does not within `limitMs` of simulated time. */
  async runUntil(condition: () => boolean, limitMs: number): Promise<void> {
    const end = this.elapsed + limitMs;
    do {
      await this.settle();
      if (condition()) return;
    } while (this.fireNext(end));
    this.moveTo(end);
    if (!condition()) throw new Error(`the condition did not hold within ${limitMs} ms of simulated time`);
  }

  /** Fires the next timer, however far off. Resolves to false if there is none. */
  async step(): Promise<boolean> {
    await this.settle();
    const fired = this.fireNext(Infinity);
    await this.settle();
    return fired;
  }

  private fireNext(limit: number): boolean {
    const timer = this.takeDueBy(limit);
    if (!timer) return false;
    this.moveTo(timer.due);
    if (++this.firedThisInstant > MAX_TIMERS_PER_INSTANT) {
      throw new Error(
        `simulated time is stuck: ${MAX_TIMERS_PER_INSTANT} timers fired at one instant, so something loops without ever waiting`,
      );
    }
    timer.callback!();
    return true;
  }

  private takeDueBy(limit: number): Timer | undefined {
    for (let first; (first = this.timers.first) && first.due <= limit;) {
      this.timers.removeFirst();
      if (first.callback) return first;
    }
    return undefined;
  }

  private moveTo(time: number): void {
    if (time <= this.elapsed) return;
    this.elapsed = time;
    this.firedThisInstant = 0;
  }

  /**
   * A tick queued from a microtask runs only once no microtask is left, and costs no system call.
   * A real turn now and then keeps signals and test timeouts working.
   */
  private settle(): Promise<void> {
    return new Promise((resolve) => {
      if (++this.settles % SETTLES_PER_REAL_TURN === 0) setImmediate(resolve);
      else void Promise.resolve().then(() => process.nextTick(resolve));
    });
  }
}

function precedes(a: Timer, b: Timer): boolean {
  return a.due < b.due || (a.due === b.due && a.order < b.order);
}
