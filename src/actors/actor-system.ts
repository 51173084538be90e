import type { Cancel } from '../platform/clock.js';
import { messageOf } from '../platform/errors.js';
import type { Platform } from '../platform/platform.js';
import { decode, decodeJson, encode, encodeJson } from '../transport/codec.js';
import type { Bus, BusMessage } from '../transport/transport.js';
import type { Address } from './address.js';
import { Mailbox } from './mailbox.js';

export type Answer =
  { readonly ok: true; readonly result?: unknown } | { readonly ok: false; readonly error: string };
export type Reply = (answer: Answer) => void;

/** If it returns a promise, the next message waits for it. If it throws, the asker is told why. */
export type Receive<Message> = (message: Message, reply: Reply) => Promise<void> | void;

/** An actor heard the request, and said no. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
}

interface Letter<Message> {
  readonly message: Message;
  readonly reply: Reply;
}

const JSON_START = '{'.charCodeAt(0);
const noReply: Reply = () => {};

/** The actors of one process or thread, on one connection. */
export class ActorSystem {
  private readonly local = new Map<string, Mailbox<Letter<unknown>>>();
  private lastWarnedAt = -Infinity;

  constructor(
    private readonly bus: Bus,
    private readonly platform: Platform,
  ) {}

  /** Starts an actor, and returns the way to stop it. */
  spawn<Message>(address: Address<Message>, receive: Receive<Message>, capacity?: number): Cancel {
    const { subject } = address;
    const mailbox = new Mailbox<Letter<unknown>>(({ message, reply }) => {
      try {
        return receive(message as Message, reply)?.catch((error: unknown) =>
          this.failed(subject, error, reply),
        );
      } catch (error) {
        return this.failed(subject, error, reply);
      }
    }, capacity);
    const unsubscribe = this.bus.subscribe(subject, (incoming) => this.accept(address, mailbox, incoming));
    this.local.set(subject, mailbox);
    return () => {
      unsubscribe();
      mailbox.close();
      if (this.local.get(subject) === mailbox) this.local.delete(subject);
    };
  }

  /** At most once. A message for an actor of this system skips the bus and the codec. */
  tell<Message>(address: Address<Message>, message: Message): void {
    const mailbox = this.local.get(address.subject);
    if (mailbox) mailbox.post({ message, reply: noReply });
    else this.broadcast(address, message);
  }

  /** To every actor that listens at the address. */
  broadcast<Message>(address: Address<Message>, message: Message): void {
    this.bus.publish(address.subject, encode(message));
  }

  /** One attempt. Rejects with a Refusal, or with a TransportError if no answer came. */
  async ask<Message>(address: Address<Message>, message: Message, timeoutMs: number): Promise<unknown> {
    const answer = decode(await this.bus.request(address.subject, encode(message), timeoutMs)) as Answer;
    if (!answer.ok) throw new Refusal(answer.error);
    return answer.result;
  }

  private accept(address: Address<unknown>, mailbox: Mailbox<Letter<unknown>>, incoming: BusMessage): void {
    // No msgpack map or array starts with this byte. The answer goes back in the language of the question.
    const json = incoming.data[0] === JSON_START;
    const replyTo = incoming.reply;
    const reply: Reply = replyTo
      ? (answer) => this.bus.publish(replyTo, json ? encodeJson(answer) : encode(answer))
      : noReply;
    let message: unknown;
    try {
      message = address.parse(json ? decodeJson(incoming.data) : decode(incoming.data));
    } catch (error) {
      const cause = messageOf(error).slice(0, 300);
      return this.turnAway(`ignored a malformed message on ${address.subject}: ${cause}`, reply);
    }
    if (!mailbox.post({ message, reply })) {
      this.turnAway(`the mailbox of ${address.subject} is full: try again later`, reply);
    }
  }

  private turnAway(error: string, reply: Reply): void {
    const now = this.platform.clock.monotonic();
    if (now - this.lastWarnedAt >= 1000) {
      this.lastWarnedAt = now;
      this.platform.log.warn(error);
    }
    reply({ ok: false, error });
  }

  private failed(subject: string, error: unknown, reply: Reply): void {
    if (!(error instanceof Refusal))
      this.platform.log.error({ err: error, subject }, 'an actor failed on a message');
    reply({ ok: false, error: messageOf(error) });
  }
}
