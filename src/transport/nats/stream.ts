import { headers, type MsgHdrs, type StreamConfig, type StreamInfo } from 'nats';
import { STORE_TIMEOUT_MS } from '../limits.js';
import { TransportError, type Usage } from '../transport.js';
import { accountUsage, orUnlimited, serverLimit } from './capacity.js';
import type { LastingConnection } from './connection.js';
import { accepted, answerOf, askJetStream, lacksStorage, NAME_IN_USE, NO_STREAM } from './jetstream-api.js';

export interface StreamPlan extends Partial<StreamConfig> {
  /** The part of the account's storage to ask for, if the account wants every stream to have a size. */
  readonly accountShare?: number | undefined;
}

export interface StoredMessage {
  readonly sequence: number;
  readonly data: Buffer;
  /** The raw header block; empty if there is none. */
  readonly headers: string;
}

const NO_MESSAGE = [10037];
const WRONG_LAST_SEQUENCE = [10071, 10164];
const NOT_DELETED = [10043, 10057];
const SIZE_REQUIRED = 10113;

const DEFAULT_ACCOUNT_SHARE = 0.01;
/** Shares are taken of this much where the account itself has no limit. */
const ASSUMED_ACCOUNT_BYTES = 64 * 2 ** 30;
const LEAST_STREAM_BYTES = 2 ** 20;
/** For calls whose work grows with the stream. */
const BULK_TIMEOUT_MS = 10_000;
/** Subjects are paged by position, so pages overlap, lest an erase in between hide some. */
const PAGE_OVERLAP = 0.1;

/**
 * One JetStream stream, through plain requests. They make no consumers, are answered by the stream's
 * leader, and hold no state that a reconnect could lose.
 */
export class Stream {
  /** As of the last `info` or `usage`. */
  private config: StreamConfig | undefined;

  constructor(
    private readonly connection: LastingConnection,
    readonly name: string,
    readonly bucket: string,
  ) {}

  /**
   * nats-server 2.9.10 goes on counting what a filtered purge has removed against its own limit and the
   * account's, until it restarts. And close to a stream's max_bytes, it takes a write and drops the oldest entry.
   */
  get miscountsBytes(): boolean {
    return this.connection.serverVersion?.startsWith('2.9.') ?? false;
  }

  get maxBytes(): number {
    return orUnlimited(this.config?.max_bytes ?? 0);
  }

  /** Undefined if the stream does not exist. */
  async info(): Promise<StreamInfo | undefined> {
    const info = await this.api<StreamInfo>('opening', 'INFO', {}, [NO_STREAM]);
    this.config = info?.config;
    return info && this.fromLeader(info);
  }

  async usage(): Promise<Usage> {
    const { config, state } = await this.measure();
    this.config = config;
    return { used: state.bytes, limit: this.maxBytes };
  }

  accountUsage(): Promise<Usage> {
    return accountUsage(this.connection, this.config?.num_replicas ?? 1);
  }

  async serverLimit(): Promise<number | undefined> {
    return serverLimit(this.connection, await this.measure());
  }

  /** Does nothing if the stream exists. It gets a size only if the account demands one, as a size is reserved. */
  async create({ accountShare = DEFAULT_ACCOUNT_SHARE, ...config }: StreamPlan): Promise<void> {
    const what = `creating ${this.bucket}`;
    const ask = (size?: number): ReturnType<typeof askJetStream<object>> => {
      const request = { ...config, name: this.name, max_bytes: size };
      return askJetStream(this.connection, what, `STREAM.CREATE.${this.name}`, request, BULK_TIMEOUT_MS);
    };
    let answer = await ask();
    if (answer.error?.err_code === SIZE_REQUIRED) {
      const { limit, streamLimit } = await accountUsage(this.connection, config.num_replicas ?? 1);
      const share = accountShare * (limit < Infinity ? limit : ASSUMED_ACCOUNT_BYTES);
      // Other streams may have reserved most of the account.
      for (let size = Math.min(share, streamLimit); ; size /= 2) {
        answer = await ask(Math.floor(Math.max(size, LEAST_STREAM_BYTES)));
        if (!answer.error || !lacksStorage(answer.error) || size <= LEAST_STREAM_BYTES) break;
      }
    }
    // Where another process was first, the account's limits may be what the server objects to.
    if (answer.error && !(await this.info())) accepted(what, answer, [NAME_IN_USE]);
  }

  async append(subject: string, data: Uint8Array, timeoutMs = STORE_TIMEOUT_MS): Promise<number> {
    return (await this.write(subject, data, [], timeoutMs))!;
  }

  /** Undefined unless the subject's last message is `lastSequence` (0: it has none). */
  appendAfter(subject: string, data: Uint8Array, lastSequence: number): Promise<number | undefined> {
    const condition = header('Nats-Expected-Last-Subject-Sequence', String(lastSequence));
    return this.write(subject, data, WRONG_LAST_SEQUENCE, STORE_TIMEOUT_MS, condition);
  }

  /** Appends a message that is only a header. */
  async mark(subject: string, name: string, value: string): Promise<void> {
    await this.write(subject, new Uint8Array(), [], STORE_TIMEOUT_MS, header(name, value));
  }

  async delete(sequence: number): Promise<void> {
    await this.api('erasing from', 'MSG.DELETE', { seq: sequence, no_erase: true }, NOT_DELETED);
  }

  last(subject: string): Promise<StoredMessage | undefined> {
    return this.read({ last_by_subj: subject }, STORE_TIMEOUT_MS);
  }

  next(subject: string, afterSequence: number): Promise<StoredMessage | undefined> {
    return this.read({ next_by_subj: subject, seq: afterSequence + 1 }, BULK_TIMEOUT_MS);
  }

  async purge(filter: string, upToSequence?: number): Promise<void> {
    // The server takes a bound of 1 for no bound at all.
    if (upToSequence !== undefined && upToSequence < 1) return;
    const seq = upToSequence === undefined ? undefined : upToSequence + 1;
    await this.api('erasing from', 'PURGE', { filter, seq }, []);
  }

  async subjects(filter: string, few = false): Promise<Set<string>> {
    const subjects = new Set<string>();
    for (let offset = 0; ;) {
      const request = { subjects_filter: filter, offset };
      const page = this.fromLeader(
        (await this.api<StreamInfo>(
          'listing',
          'INFO',
          request,
          [],
          few ? STORE_TIMEOUT_MS : BULK_TIMEOUT_MS,
        ))!,
      );
      const found = Object.keys(page.state.subjects ?? {});
      for (const subject of found) subjects.add(subject);
      if (found.length === 0 || offset + found.length >= page.total) return subjects;
      offset += Math.ceil(found.length * (1 - PAGE_OVERLAP));
    }
  }

  private async read(request: object, timeoutMs: number): Promise<StoredMessage | undefined> {
    type Reply = { message: { seq: number; data?: string; hdrs?: string } };
    const reply = await this.api<Reply>('reading', 'MSG.GET', request, NO_MESSAGE, timeoutMs);
    if (!reply) return undefined;
    const { seq, data = '', hdrs = '' } = reply.message;
    return { sequence: seq, data: Buffer.from(data, 'base64'), headers: atob(hdrs) };
  }

  /** During an election a follower answers, with whatever it has. */
  private fromLeader(info: StreamInfo): StreamInfo {
    if (info.config.num_replicas === 1 || info.cluster?.leader) return info;
    throw new TransportError(
      'unavailable',
      `${this.bucket} has no leader: most of its NATS servers must be up`,
    );
  }

  private async measure(): Promise<StreamInfo> {
    return (await this.api<StreamInfo>('measuring', 'INFO', {}, []))!;
  }

  private async write(
    subject: string,
    data: Uint8Array,
    expected: number[],
    timeoutMs: number,
    head?: MsgHdrs,
  ): Promise<number | undefined> {
    const what = `writing to ${this.bucket}`;
    const reply = this.connection.call(what, subject, data, timeoutMs, head);
    return accepted(what, await answerOf<{ seq: number }>(what, reply), expected)?.seq;
  }

  /** The reply, or undefined if it is one of the `expected` errors. */
  private async api<T>(
    doing: string,
    verb: string,
    request: object,
    expected: number[],
    timeoutMs = STORE_TIMEOUT_MS,
  ): Promise<T | undefined> {
    const what = `${doing} ${this.bucket}`;
    const endpoint = `STREAM.${verb}.${this.name}`;
    return accepted(
      what,
      await askJetStream<T>(this.connection, what, endpoint, request, timeoutMs),
      expected,
    );
  }
}

function header(name: string, value: string): MsgHdrs {
  const head = headers();
  head.set(name, value);
  return head;
}
