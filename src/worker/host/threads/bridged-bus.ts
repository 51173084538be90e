import type { Cancel } from '../../../platform/clock.js';
import { TransportError, type Bus, type BusMessage } from '../../../transport/transport.js';
import { detached, type Channel } from './channel.js';
import type { WorkerServices } from './thread-messages.js';

/** A thread's use of its worker's connection. It has one subscriber to a subject, and makes no requests. */
export class BridgedBus implements Bus {
  connected = true;
  private readonly handlers = new Map<string, (message: BusMessage) => void>();

  constructor(private readonly worker: Channel<WorkerServices>) {}

  deliver(subject: string, { buffer, byteOffset, length }: Uint8Array): void {
    // The codec gives Buffers back only if it is given one.
    this.handlers.get(subject)?.({ subject, data: Buffer.from(buffer, byteOffset, length) });
  }

  publish(subject: string, data: Uint8Array): void {
    this.worker.tell('publish', subject, detached(data));
  }

  subscribe(subject: string, handler: (message: BusMessage) => void): Cancel {
    this.handlers.set(subject, handler);
    this.worker.tell('subscribe', subject);
    return () => {
      this.handlers.delete(subject);
      this.worker.tell('unsubscribe', subject);
    };
  }

  flush(): Promise<void> {
    return this.worker.ask('flush');
  }

  request(subject: string): Promise<Uint8Array> {
    return Promise.reject(
      new TransportError('refused', `a thread cannot make requests, as it did to ${subject}`),
    );
  }

  onReconnect(): Cancel {
    return () => {};
  }
}
