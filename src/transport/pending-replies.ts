import type { Cancel, Clock } from '../platform/clock.js';
import { TransportError } from './transport.js';

interface Waiter<T> {
  readonly what: string;
  readonly subject: string | undefined;
  readonly resolve: (reply: T) => void;
  readonly reject: (error: unknown) => void;
  readonly cancelDeadline: Cancel;
}

/** One connection's unanswered calls. Each ends once: by a reply, its deadline, or a disconnect. */
export class PendingReplies<T> {
  private readonly waiters = new Map<number, Waiter<T>>();
  private lastId = 0;

  constructor(private readonly clock: Clock) {}

  expect(what: string, timeoutMs: number, send: (id: number) => void, subject?: string): Promise<T> {
    const id = ++this.lastId;
    const expire = (): void =>
      this.reject(id, new TransportError('unavailable', `${what} got no answer within ${timeoutMs} ms`));
    return new Promise((resolve, reject) => {
      // After a blocked event loop, timers run before I/O: the reply may be waiting to be read.
      const cancelDeadline = this.clock.after(timeoutMs, () => this.clock.soon(expire));
      this.waiters.set(id, { what, subject, resolve, reject, cancelDeadline });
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

  /** Ends the calls to a subject, or all, for a reason that the server gave apart from any reply. */
  forbid(reason: string, subject?: string): void {
    for (const [id, waiter] of this.waiters)
      if (subject === undefined || waiter.subject === subject)
        this.reject(id, forbidden(waiter.what, reason));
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

export function forbidden(what: string, reason: string): TransportError {
  return new TransportError('forbidden', `${what} is not allowed: ${reason}`);
}

export function notConnected(what: string): TransportError {
  return new TransportError('unavailable', `${what} failed: the connection to NATS is down`);
}
