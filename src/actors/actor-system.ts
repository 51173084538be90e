import type { Cancel } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';
import type { Platform } from '../platform/platform.js';
import { decode, decodeJson, encode, encodeJson } from '../transport/codec.js';
import type { Bus } from '../transport/transport.js';
import type { Address, MessageAdapter } from './address.js';
import { Mailbox } from './mailbox.js';

export type Answer =
  { readonly ok: true; readonly result?: unknown } | { readonly ok: false; readonly error: string };
export type Reply = (answer: Answer) => void;

/** If it returns a promise, the next message waits for it. If it throws, the asker is told why. */
export type Receive<Message> = (message: Message, reply: Reply) => Promise<void> | void;

/** An actor received the request, and said no. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
}

export interface Actor<Message> {
  /**
   * Queues a message from the actor's own timers, watches or finished work. A full mailbox never refuses it.
   * An object that is already waiting is not queued again, so a timer that posts a constant cannot pile up.
   */
  readonly post: (message: Message) => void;
  /** Stops listening, and drops the messages that are still waiting. */
  readonly stop: () => void;
}

/** An actor's address, alone or followed by further subjects that feed the same mailbox. */
export type Subjects<Message> = Address<Message> | readonly [Address<Message>, ...MessageAdapter<Message>[]];

interface Envelope {
  readonly message: unknown;
  readonly reply: Reply;
}

const JSON_START = '{'.charCodeAt(0);
const noReply: Reply = () => {};

/** The actors of one process or thread, on one connection. */
export class ActorSystem {
  private readonly local = new Map<string, Mailbox<Envelope>>();
  private lastWarnedAt = -Infinity;

  constructor(
    private readonly bus: Bus,
    private readonly platform: Platform,
  ) {}

  /**
   * Starts an actor with one mailbox. Once `capacity` messages wait, those of others are refused.
   * An adapter that turns every hint into one constant takes one place at most, as with `post`.
   */
  spawn<Message>(subjects: Subjects<Message>, receive: Receive<Message>, capacity?: number): Actor<Message> {
    const [address, ...adapters] = 'subject' in subjects ? [subjects] : subjects;
    const { subject } = address;
    const posted = new Set<unknown>();
    const mailbox = new Mailbox<Envelope>(({ message, reply }) => {
      if (posted.size > 0) posted.delete(message);
      try {
        return receive(message as Message, reply)?.catch((error: unknown) =>
          this.failed(subject, error, reply),
        );
      } catch (error) {
        return this.failed(subject, error, reply);
      }
    }, capacity);
    const post = (message: Message): void => {
      if (posted.has(message)) return;
      posted.add(message);
      mailbox.post({ message, reply: noReply });
    };
    const offerOnce = (envelope: Envelope): boolean => {
      if (envelope.reply === noReply && posted.has(envelope.message)) return true;
      if (!mailbox.offer(envelope)) return false;
      posted.add(envelope.message);
      return true;
    };
    const subscriptions = [
      this.listen(subject, address.parse, (envelope) => mailbox.offer(envelope)),
      ...adapters.map((adapter) => this.listen(adapter.subject, adapter.toMessage, offerOnce)),
    ];
    this.local.set(subject, mailbox);
    const stop = (): void => {
      for (const unsubscribe of subscriptions) unsubscribe();
      mailbox.close();
      if (this.local.get(subject) === mailbox) this.local.delete(subject);
    };
    return { post, stop };
  }

  /** At most once. A message to the address of an actor of this system skips the bus and the codec. */
  tell<Message>(address: Address<Message>, message: Message): void {
    const mailbox = this.local.get(address.subject);
    if (mailbox) mailbox.offer({ message, reply: noReply });
    else this.broadcast(address, message);
  }

  /** To every actor that listens at the address. */
  broadcast<Message>(address: Address<Message>, message: Message): void {
    this.bus.publish(address.subject, encode(address.pack ? address.pack(message) : message));
  }

  /** One attempt. Rejects with a Refusal, or with a TransportError if no answer came. */
  async ask<Message>(address: Address<Message>, message: Message, timeoutMs: number): Promise<unknown> {
    const answer = decode(await this.bus.request(address.subject, encode(message), timeoutMs)) as Answer;
    if (!answer.ok) throw new Refusal(answer.error);
    return answer.result;
  }

  private listen(
    subject: string,
    parse: (value: unknown) => unknown,
    offer: (envelope: Envelope) => boolean,
  ): Cancel {
    return this.bus.subscribe(subject, ({ data, reply: replyTo }) => {
      // JSON is told by its first byte, with which no msgpack map or array starts. The answer is encoded as the request was.
      const json = data[0] === JSON_START;
      const reply: Reply = replyTo
        ? (answer) => this.bus.publish(replyTo, json ? encodeJson(answer) : encode(answer))
        : noReply;
      let message: unknown;
      try {
        message = parse(json ? decodeJson(data) : decode(data));
      } catch (error) {
        const cause = messageOf(error).slice(0, 300);
        return this.refuse(`ignored a malformed message on ${subject}: ${cause}`, reply);
      }
      if (!offer({ message, reply }))
        this.refuse(`the mailbox of ${subject} is full: try again later`, reply);
    });
  }

  private refuse(error: string, reply: Reply): void {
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
