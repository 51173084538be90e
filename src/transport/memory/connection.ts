import type { Cancel } from '../../platform/clock.js';
import type { Platform } from '../../platform/platform.js';
import { checkMessage, checkSubjectFilter, STORE_TIMEOUT_MS } from '../limits.js';
import { notConnected, PendingReplies } from '../pending-replies.js';
import { ReconnectListeners } from '../reconnect-listeners.js';
import type { Bus, BusMessage } from '../transport.js';
import type { Router } from './router.js';
import type { Parcel, Wire } from './wire.js';

/** One client of the in-memory server. Whatever comes back reaches it through its own clock. */
export class MemoryConnection implements Bus {
  private readonly pending: PendingReplies<unknown>;
  private readonly reconnects: ReconnectListeners;
  private readonly subscriptions = new Set<Cancel>();
  private up = true;
  private closed = false;

  constructor(
    private readonly router: Router,
    private readonly inbox: string,
    private readonly platform: Platform,
    readonly wire: Wire,
  ) {
    this.pending = new PendingReplies(platform.clock);
    this.reconnects = new ReconnectListeners(platform.log);
    wire.attach?.((up) => this.setUp(up));
  }

  get connected(): boolean {
    return this.up && !this.closed;
  }

  publish(subject: string, data: Uint8Array): void {
    checkMessage(subject, data);
    this.send({ kind: 'publish', target: subject, data }, () => this.router.route({ subject, data }));
  }

  subscribe(subject: string, handler: (message: BusMessage) => void): Cancel {
    checkSubjectFilter(subject);
    const handle = (message: BusMessage): void => {
      if (!this.subscriptions.has(cancel)) return;
      try {
        handler(message);
      } catch (err) {
        this.platform.log.error({ err, subject: message.subject }, 'a message handler threw');
      }
    };
    const remove = this.router.add(subject, (message) => {
      this.receive({ kind: 'delivery', target: message.subject }, () => handle(message));
      return this.connected;
    });
    const cancel = (): void => {
      this.subscriptions.delete(cancel);
      remove();
    };
    this.subscriptions.add(cancel);
    return cancel;
  }

  async request(subject: string, data: Uint8Array, timeoutMs: number): Promise<Uint8Array> {
    checkMessage(subject, data);
    let stopListening: Cancel | undefined;
    try {
      return await this.expect<Uint8Array>(`a request to ${subject}`, timeoutMs, (id) => {
        const reply = `${this.inbox}.${id}`;
        stopListening = this.subscribe(reply, (message) => this.pending.resolve(id, message.data));
        this.send({ kind: 'publish', target: subject, data }, () => {
          if (this.router.route({ subject, data, reply })) return;
          this.receive({ kind: 'delivery', target: reply }, () => this.pending.rejectUnheard(id));
        });
      });
    } finally {
      stopListening?.();
    }
  }

  flush(): Promise<void> {
    return this.call('flush', 'the connection', () => undefined);
  }

  onReconnect(listener: () => void): Cancel {
    return this.reconnects.add(listener);
  }

  /** Runs `operation` at the server, each time the wire delivers the call, and brings back the outcome. */
  call<T>(kind: 'read' | 'write' | 'flush', target: string, operation: () => T): Promise<T> {
    const reply: Parcel = { kind: 'reply', target };
    return this.expect<T>(`a ${kind} of ${target}`, STORE_TIMEOUT_MS, (id) => {
      this.send({ kind, target }, () => {
        try {
          const result = operation();
          this.receive(reply, () => this.pending.resolve(id, result));
        } catch (error) {
          this.receive(reply, () => this.pending.reject(id, error));
        }
      });
    });
  }

  close(): void {
    this.closed = true;
    for (const cancel of this.subscriptions) cancel();
    this.pending.disconnect();
  }

  private expect<T>(what: string, timeoutMs: number, send: (id: number) => void): Promise<T> {
    if (!this.connected) return Promise.reject(notConnected(what));
    return this.pending.expect(what, timeoutMs, send) as Promise<T>;
  }

  private send(parcel: Parcel, arrive: () => void): void {
    if (this.connected) this.wire.carry(parcel, arrive);
  }

  private receive(parcel: Parcel, handle: () => void): void {
    if (!this.connected) return;
    this.wire.carry(parcel, () => {
      if (this.connected) this.platform.clock.soon(handle);
    });
  }

  private setUp(up: boolean): void {
    if (up === this.up) return;
    this.up = up;
    // Through the clock, so that a paused process learns of it only on waking.
    this.platform.clock.soon(() => {
      if (!up) this.pending.disconnect();
      else if (this.connected) this.reconnects.notify();
    });
  }
}
