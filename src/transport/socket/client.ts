import type { Socket } from 'node:net';
import type { Cancel } from '../../platform/clock.js';
import type { Log } from '../../platform/log.js';
import { checkMessage, checkSubjectFilter } from '../limits.js';
import { notConnected } from '../pending-replies.js';
import {
  TransportError,
  type Bus,
  type BusMessage,
  type KeyValue,
  type ObjectStore,
  type Transport,
} from '../transport.js';
import { onFrames, sendFrame, type Call, type ServerFrame, type StoreName } from './frames.js';

/** Uses the transport that `lendTransport` offers at the other end. `peer` names that process in errors. */
export function borrowTransport(socket: Socket, peer: string, log: Log): Transport {
  const bus = new SocketBus(socket, peer, log);
  async function open<Store>(store: StoreName, methods: readonly (keyof Store & string)[]): Promise<Store> {
    const { bucket } = store;
    await bus.call({ type: 'open', store });
    const forward =
      (method: string) =>
      (...args: unknown[]) =>
        bus.call({ type: 'store', bucket, method, args });
    return Object.fromEntries(methods.map((method) => [method, forward(method)])) as Store;
  }
  return {
    bus,
    clustered: false,
    keyValue: (bucket, options) =>
      open<KeyValue>({ kind: 'keyValue', bucket, options }, [
        'get',
        'put',
        'compareAndSet',
        'erase',
        'keys',
        'usage',
        'accountUsage',
        'serverLimit',
      ]),
    objectStore: (bucket, options) =>
      open<ObjectStore>({ kind: 'objectStore', bucket, options }, ['put', 'get', 'delete', 'names', 'usage']),
    close: async () => bus.close(),
  };
}

/** It does not reconnect: once the other process has gone, every call is refused. */
class SocketBus implements Bus {
  private readonly calls = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  private readonly handlers = new Map<number, (message: BusMessage) => void>();
  private lastId = 0;
  private ended: TransportError | undefined;

  constructor(
    private readonly socket: Socket,
    peer: string,
    private readonly log: Log,
  ) {
    onFrames<ServerFrame>(socket, (frame) => this.receive(frame));
    const hangUp = (): void => this.end(new TransportError('refused', `${peer} has ended`));
    if (socket.destroyed) hangUp();
    else socket.once('close', hangUp);
  }

  get connected(): boolean {
    return !this.ended;
  }

  publish(subject: string, data: Uint8Array): void {
    checkMessage(subject, data);
    sendFrame(this.socket, { type: 'publish', subject, data });
  }

  subscribe(subject: string, handler: (message: BusMessage) => void): Cancel {
    checkSubjectFilter(subject);
    const id = ++this.lastId;
    this.handlers.set(id, handler);
    sendFrame(this.socket, { type: 'subscribe', id, subject });
    return () => {
      if (this.handlers.delete(id)) sendFrame(this.socket, { type: 'unsubscribe', id });
    };
  }

  async request(subject: string, data: Uint8Array, timeoutMs: number): Promise<Uint8Array> {
    checkMessage(subject, data);
    return (await this.call({ type: 'request', subject, data, timeoutMs })) as Uint8Array;
  }

  async flush(): Promise<void> {
    await this.call({ type: 'flush' });
  }

  onReconnect(): Cancel {
    return () => {};
  }

  call(call: Call): Promise<unknown> {
    if (this.ended) return Promise.reject(this.ended);
    const id = ++this.lastId;
    sendFrame(this.socket, { ...call, id });
    return new Promise((resolve, reject) => this.calls.set(id, { resolve, reject }));
  }

  close(): void {
    this.end(notConnected('a call'));
    this.socket.end();
  }

  private receive(frame: ServerFrame): void {
    const { id } = frame;
    if (frame.type === 'message') return this.deliver(id, frame.message);
    if (frame.type === 'result') this.calls.get(id)?.resolve(frame.result);
    else this.calls.get(id)?.reject(new TransportError(frame.fault, frame.message));
    this.calls.delete(id);
  }

  private deliver(id: number, message: BusMessage): void {
    try {
      this.handlers.get(id)?.(message);
    } catch (err) {
      this.log.error({ err, subject: message.subject }, 'a message handler threw');
    }
  }

  private end(reason: TransportError): void {
    this.ended ??= reason;
    for (const call of this.calls.values()) call.reject(reason);
    this.calls.clear();
    this.handlers.clear();
  }
}
