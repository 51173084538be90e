import type { Cancel, Clock } from '../platform/clock.js';
import { TransportError } from './transport.js';

interface Waiter<T> {
  readonly what: string;
  readonly resolve: (reply: T) => void;
  readonly reject: (error: unknown) => void;
  readonly cancelDeadline: Cancel;
}

/** One connection's unanswered calls. Each ends once: by a reply, its deadline, or a disconnect. */
export class PendingReplies<T> {
  private readonly waiters = new Map<number, Waiter<T>>();
  private lastId = 0;

  constructor(private readonly clock: Clock) {}

  expect(what: string, timeoutMs: number, send: (id: number) => void): Promise<T> {
    const id = ++this.lastId;
    const expire = (): void =>
      this.reject(id, new TransportError('unavailable', `${what} got no answer within ${timeoutMs} ms`));
    return new Promise((resolve, reject) => {
      // After a blocked event loop, timers run before I/O: the reply may be waiting to be read.
      const cancelDeadline = this.clock.after(timeoutMs, () => this.clock.soon(expire));
      this.waiters.set(id, { what, resolve, reject, cancelDeadline });
      try {
        send(id);
      } catch (error) {
        this.reject(id, error);
      }
    });
  }

  resolve(id: number, reply: T): void {
    this.take(id)?.resolve(reply);
  }

  reject(id: number, error: unknown): void {
    this.take(id)?.reject(error);
  }

  rejectUnheard(id: number): void {
    const waiter = this.take(id);
    waiter?.reject(new TransportError('no-responders', `${waiter.what} failed: nothing is listening`));
  }

  disconnect(): void {
    for (const [id, { what }] of this.waiters) this.reject(id, notConnected(what));
  }

  private take(id: number): Waiter<T> | undefined {
    const waiter = this.waiters.get(id);
    waiter?.cancelDeadline();
    this.waiters.delete(id);
    return waiter;
  }
}

export function notConnected(what: string): TransportError {
  return new TransportError('unavailable', `${what} failed: the connection to NATS is down`);
}
