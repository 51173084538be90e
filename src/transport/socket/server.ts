import type { Socket } from 'node:net';
import type { Cancel } from '../../platform/clock.js';
import { messageOf } from '../../values/errors.js';
import { TransportError, type Transport } from '../transport.js';
import { onFrames, sendFrame, type Call, type ClientFrame } from './frames.js';

type Methods = Record<string, (...args: unknown[]) => Promise<unknown>>;

/** Lets the process at the other end use this transport, which is closed with the socket. */
export function lendTransport(transport: Transport, socket: Socket): void {
  const { bus } = transport;
  const subscriptions = new Map<number, Cancel>();
  const stores = new Map<string, object>();

  async function answer(call: Call): Promise<unknown> {
    switch (call.type) {
      case 'request':
        return bus.request(call.subject, call.data, call.timeoutMs);
      case 'flush':
        return bus.flush();
      case 'open': {
        const { kind, bucket, options } = call.store;
        return void stores.set(bucket, await transport[kind](bucket, options));
      }
      case 'store':
        return (stores.get(call.bucket) as Methods)[call.method]!(...call.args);
    }
  }

  socket.once('close', () => void transport.close());
  onFrames<ClientFrame>(socket, (frame) => {
    if (frame.type === 'publish') return bus.publish(frame.subject, frame.data);
    const { id } = frame;
    if (frame.type === 'subscribe') {
      const cancel = bus.subscribe(frame.subject, (message) =>
        sendFrame(socket, { type: 'message', id, message }),
      );
      subscriptions.set(id, cancel);
    } else if (frame.type === 'unsubscribe') {
      subscriptions.get(id)?.();
      subscriptions.delete(id);
    } else {
      answer(frame).then(
        (result) => sendFrame(socket, { type: 'result', id, result }),
        (error: unknown) => {
          const fault = error instanceof TransportError ? error.fault : 'refused';
          sendFrame(socket, { type: 'error', id, fault, message: messageOf(error) });
        },
      );
    }
  });
}
