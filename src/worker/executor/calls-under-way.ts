import type { Stuck } from '../../cluster/heartbeats.js';
import { finishesWithin, type Cancel, type Clock } from '../../platform/clock.js';
import type { Call } from './call.js';

/** How long a close waits for calls that it has aborted. */
const ABORT_GRACE_MS = 1000;

/** One bolt task's calls that have begun and are not done with: those it awaits, and those it will make again. */
export class CallsUnderWay {
  private readonly awaited = new Set<Call>();
  /** Each with the way to call it off. */
  private readonly retries = new Map<Call, Cancel>();
  private onIdle: (() => void) | undefined;

  constructor(private readonly clock: Clock) {}

  get size(): number {
    return this.awaited.size + this.retries.size;
  }

  get running(): Call[] {
    return [...this.awaited];
  }

  get waitingToRetry(): Call[] {
    return [...this.retries.keys()];
  }

  get anyRunning(): boolean {
    return this.awaited.size > 0;
  }

  stuck(): Stuck[] {
    return [...this.retries.keys(), ...this.awaited].flatMap(({ stuck }) => stuck ?? []);
  }

  await(call: Call): void {
    this.awaited.add(call);
  }

  /** Call when its promise has settled. False if it has been given up on meanwhile. */
  settled(call: Call): boolean {
    this.awaited.delete(call);
    if (this.awaited.size === 0) this.onIdle?.();
    return call.state === 'running';
  }

  retry(call: Call, afterMs: number, make: (call: Call) => void): void {
    const cancel = this.clock.after(afterMs, () => {
      this.retries.delete(call);
      make(call);
    });
    this.retries.set(call, cancel);
  }

  forget(call: Call): void {
    this.retries.get(call)?.();
    this.retries.delete(call);
    this.awaited.delete(call);
  }

  /** Ages every running call, and lets go of each that is past the timeout. `finish` has none. */
  age(ms: number, timeoutMs: number, timedOut: (call: Call) => void): void {
    for (const call of this.awaited) {
      if (call.hook === 'finish' || (call.ageMs += ms) <= timeoutMs) continue;
      this.awaited.delete(call);
      timedOut(call);
    }
  }

  abort(reason: unknown): void {
    for (const cancel of this.retries.values()) cancel();
    for (const call of this.awaited) call.abandon(reason, true);
  }

  /** Gives aborted calls a moment to end. */
  async windDown(): Promise<void> {
    const idle = new Promise<void>((resolve) => (this.onIdle = resolve));
    await finishesWithin(this.clock, ABORT_GRACE_MS, idle);
  }
}
