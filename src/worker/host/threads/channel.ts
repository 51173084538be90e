import { messageOf } from '../../../values/errors.js';
import type { ThreadPort } from '../../../platform/threads.js';
import { TransportError } from '../../../transport/transport.js';

type Method = (...args: never[]) => unknown;
type Args<Side, Name extends keyof Side> = Side[Name] extends (...args: infer Given) => unknown
  ? Given
  : never;
type Result<Side, Name extends keyof Side> = Side[Name] extends (...args: never[]) => infer Returned
  ? Awaited<Returned>
  : never;

type Message =
  | { readonly method: string; readonly args: never[]; readonly id?: number }
  | { readonly id: number; readonly result?: unknown; readonly error?: string };

/** Calls, in order, to the methods of an object on the other side of a thread's port. */
export class Channel<Other> {
  private readonly pending = new Map<number, PendingCall>();
  private lastId = 0;

  constructor(private readonly port: ThreadPort) {}

  /** Starts answering the other side's calls. Until then they wait in the port. */
  serve(services: object): void {
    this.port.onMessage((received) => {
      const message = received as Message;
      if ('method' in message) return this.answer(services as Record<string, Method>, message);
      const call = this.pending.get(message.id);
      this.pending.delete(message.id);
      if (message.error === undefined) call?.resolve(message.result);
      else call?.reject(new TransportError('unavailable', message.error));
    });
  }

  tell<Name extends keyof Other>(method: Name, ...args: Args<Other, Name>): void {
    this.port.post({ method, args });
  }

  ask<Name extends keyof Other>(method: Name, ...args: Args<Other, Name>): Promise<Result<Other, Name>> {
    const id = ++this.lastId;
    this.port.post({ method, args, id });
    return new Promise((resolve, reject) => this.pending.set(id, { resolve, reject }));
  }

  /** Call once the other side has gone. The calls that wait for it resolve to undefined. */
  hangUp(): void {
    for (const call of this.pending.values()) call.resolve(undefined);
    this.pending.clear();
  }

  private answer(
    services: Record<string, Method>,
    { method, args, id }: Extract<Message, { method: string }>,
  ): void {
    const result = services[method]!(...args);
    if (id === undefined) return;
    Promise.resolve(result).then(
      (result) => this.port.post({ id, result }),
      (error: unknown) => this.port.post({ id, error: messageOf(error) }),
    );
  }
}

interface PendingCall {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** Posting a view would copy the whole of the buffer that it is a view into. */
export function detached(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes);
}
