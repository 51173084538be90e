import { finishesWithin, type Cancel, type Clock } from '../../platform/clock.js';
import type { Invocation } from './invocation.js';

/** How long a close waits for calls that it has aborted. */
const ABORT_GRACE_MS = 1000;

/** One bolt task's calls that have begun and are not done with: those it awaits, and those it will make again. */
export class CallsUnderWay {
  readonly awaited = new Set<Invocation>();
  /** Each with the way to call off its wait. */
  readonly waiting = new Map<Invocation, Cancel>();
  /** Those whose wait is over. */
  readonly due = new Set<Invocation>();
  /** The waiting calls that have asked for the whole task to wait. */
  private readonly pausing = new Set<Invocation>();
  private onIdle: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly wake: () => void,
  ) {}

  get size(): number {
    return this.awaited.size + this.waiting.size + this.due.size;
  }

  get paused(): boolean {
    return this.pausing.size > 0;
  }

  /** Those that have failed before. */
  get retries(): Invocation[] {
    return [...this.waiting.keys(), ...this.due, ...this.awaited].filter(
      ({ failure }) => failure && failure.givenUp !== 'now',
    );
  }

  /** Call when its promise has settled. False if it has been given up on meanwhile. */
  settled(call: Invocation): boolean {
    this.awaited.delete(call);
    if (this.awaited.size === 0) this.onIdle?.();
    return call.state === 'running';
  }

  retryAfter(call: Invocation, ms: number, pauses: boolean): void {
    this.waiting.set(
      call,
      this.clock.after(ms, () => this.retryNow(call)),
    );
    if (pauses) this.pausing.add(call);
  }

  retryNow(call: Invocation): void {
    this.forget(call);
    this.due.add(call);
    this.wake();
  }

  forget(call: Invocation): void {
    this.waiting.get(call)?.();
    for (const calls of [this.waiting, this.due, this.awaited, this.pausing]) calls.delete(call);
  }

  /**
   * Ages every running call, lets go of those that are past the timeout, and returns them. `finish` has none,
   * nor has a call that only waits for its turn.
   */
  age(ms: number, timeoutMs: number): Invocation[] {
    const expired = [...this.awaited].filter(
      (call) => call.hook !== 'finish' && !call.place?.wake && (call.ageMs += ms) > timeoutMs,
    );
    for (const call of expired) this.awaited.delete(call);
    return expired;
  }

  abort(reason: unknown): void {
    for (const cancel of this.waiting.values()) cancel();
    for (const call of this.awaited) call.abandon(reason, true);
  }

  /** Gives aborted calls a moment to end. */
  async windDown(): Promise<void> {
    if (this.awaited.size > 0)
      await finishesWithin(
        this.clock,
        ABORT_GRACE_MS,
        new Promise<void>((resolve) => (this.onIdle = resolve)),
      );
  }
}
