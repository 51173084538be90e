import type { Msg, NatsConnection, Subscription } from 'nats';
import type { Task } from '../../api/index.js';
import type { Nats } from './connection.js';
import { Wakeup } from '../wakeup.js';

const RETRY_MS = 250;

export interface Interest {
  readonly subject: string;
  take(message: Msg): void;
}

/** Keeps a task subscribed, through one connection after another, until it closes. */
export class Listener {
  private connection: NatsConnection | undefined;
  private subscriptions: Subscription[] = [];
  private readonly wakeup: Wakeup;
  private running: Promise<void> | undefined;
  private refusal: Error | undefined;

  constructor(
    private readonly task: Task,
    private readonly nats: Nats,
    private readonly interests: readonly Interest[],
  ) {
    this.wakeup = new Wakeup(task.signal);
  }

  /** Resolves once the server has the subscriptions. */
  async open(): Promise<void> {
    await this.subscribe();
    this.running = this.keepSubscribed();
  }

  /** Call once the task's signal has been aborted. */
  async close(): Promise<void> {
    await this.running;
  }

  private async keepSubscribed(): Promise<void> {
    while (!this.task.signal.aborted) {
      try {
        if (this.subscriptions.length === 0 || this.subscriptions.some((each) => each.isClosed()))
          await this.subscribe();
        else if ((await this.nats.current()) !== this.connection) await this.move();
      } catch (error) {
        this.task.report(error);
      }
      await this.wakeup.wait(RETRY_MS);
    }
    this.unsubscribe();
  }

  /** The old server is leaving. While both connections listen, the queue group gives each message to just one. */
  private async move(): Promise<void> {
    const old = this.subscriptions.splice(0);
    try {
      await this.subscribe();
      // The other servers take a moment to hear of the new subscriptions.
      await this.wakeup.wait(RETRY_MS);
    } finally {
      // A drain fails only if its connection has closed.
      for (const subscription of old) subscription.drain().catch(() => {});
    }
  }

  private async subscribe(): Promise<void> {
    this.unsubscribe();
    const connection = (this.connection = await this.nats.current());
    this.subscriptions = this.interests.map((interest) =>
      connection.subscribe(interest.subject, {
        queue: queueOf(this.task),
        callback: (error, message) => {
          if (error) return void (this.refusal = error);
          if (message.reply) this.keepAnswerable(message, connection);
          // A throw that reached the library would leave the connection deaf.
          try {
            interest.take(message);
          } catch (error) {
            this.task.report(error);
          }
        },
      }),
    );
    // A flush outlives a connection that closes under it.
    await Promise.race([connection.flush(), connection.closed()]);
    const { refusal } = this;
    this.refusal = undefined;
    if (!refusal) return;
    this.unsubscribe();
    throw new Error(`NATS refused a subscription (${refusal.message}): give its user that permission`);
  }

  /** An answer may outlast its request's connection. That one comes first, as `allow_responses` holds only there. */
  private keepAnswerable(message: Msg, origin: NatsConnection): void {
    message.respond = (data, options) => {
      const open = [origin, this.connection].find((each) => each?.isClosed() === false);
      open?.publish(message.reply!, data, options);
      return open !== undefined;
    };
  }

  private unsubscribe(): void {
    for (const subscription of this.subscriptions.splice(0)) subscription.unsubscribe();
  }
}

/** The tasks of one component share its messages, and no other component does. */
function queueOf({ topology, component }: Task): string {
  return `natstorm.${topology.run}.${component}`;
}
