import { setTimeout as pause } from 'node:timers/promises';
import { connect, nanos, type JetStreamManager, type NatsConnection } from 'nats';
import { eventually } from '../../support/cli-process.js';
import type { TestNatsServer } from '../../support/nats-server.js';
import { KEYS } from '../ledger-format.js';

const FEED_EVERY_MS = 10;
const TIMEOUT_MS = 2000;
/** Shorter than any outage, so that the server's memory of ids cannot hide a repeat. */
const DUPLICATE_WINDOW_MS = 200;

/** A pipeline's two streams. The first is fed with 0, 1, 2 and so on, through any outage. */
export class Streams {
  /** How many numbers the input holds. */
  fed = 0;
  readonly input: string;
  private readonly output: string;
  private feeding: Promise<void> | undefined;
  private stopped = false;

  private constructor(
    private readonly name: string,
    readonly nats: NatsConnection,
    readonly manager: JetStreamManager,
  ) {
    this.input = `${name}-in`;
    this.output = `${name}-out`;
  }

  static async create(name: string, servers: TestNatsServer[]) {
    const nats = await connect({
      servers: servers.map(({ url }) => url),
      maxReconnectAttempts: -1,
      reconnectTimeWait: 200,
    });
    const manager = await nats.jetstreamManager({ checkAPI: false, timeout: TIMEOUT_MS });
    const streams = new Streams(name, nats, manager);
    const settings = { num_replicas: servers.length, duplicate_window: nanos(DUPLICATE_WINDOW_MS) };
    await persist(() =>
      manager.streams.add({ name: streams.input, subjects: [`${name}.in.*`], ...settings }),
    );
    await persist(() =>
      manager.streams.add({ name: streams.output, subjects: [`${name}.out`], ...settings }),
    );
    streams.feeding = streams.feed();
    return streams;
  }

  /** Resolves to how many numbers there are in the end. */
  async stopFeeding() {
    this.stopped = true;
    await this.feeding;
    return (await persist(() => this.manager.streams.info(this.input))).state.last_seq;
  }

  async written() {
    const { messages } = (await persist(() => this.manager.streams.info(this.output))).state;
    return messages;
  }

  async rows() {
    const { state } = await persist(() => this.manager.streams.info(this.output));
    const rows = [];
    for (let seq = 1; seq <= state.last_seq; seq++)
      rows.push((await persist(() => this.manager.streams.getMessage(this.output, { seq }))).json());
    return rows;
  }

  async remove() {
    this.stopped = true;
    await this.feeding;
    // After a failed audit the server may be down.
    await Promise.allSettled([this.input, this.output].map((name) => this.manager.streams.delete(name)));
    await this.nats.close();
  }

  /** Number n is message n + 1, so the stream itself refuses a gap or a repeat, and says where to go on. */
  private async feed() {
    const jetStream = this.nats.jetstream({ timeout: TIMEOUT_MS });
    while (!this.stopped) {
      const [n, key] = [this.fed, this.fed % KEYS];
      try {
        const expect = { lastSequence: n };
        await jetStream.publish(`${this.name}.in.${key}`, JSON.stringify({ n, key }), { expect });
        this.fed++;
      } catch {
        const info = await this.manager.streams.info(this.input).catch(() => undefined);
        this.fed = info?.state.last_seq ?? n;
      }
      await pause(FEED_EVERY_MS);
    }
  }
}

/** Repeats a request through an election or a restart. */
export function persist<T>(request: () => Promise<T>) {
  let cause: unknown;
  const attempt = () => request().catch((error) => void (cause = error));
  return eventually('JetStream to answer', attempt).catch((error) => {
    throw new Error(`${error.message}: ${cause}`);
  });
}
