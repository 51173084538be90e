import { headers, type ApiError, type StreamConfig, type StreamInfo } from 'nats';
import { decodeJson, encodeJson } from '../json.js';
import { bucketFull, STORE_TIMEOUT_MS } from '../limits.js';
import { hasFault, TransportError, type TransportFault } from '../transport.js';
import type { LastingConnection } from './connection.js';

export interface StoredMessage {
  readonly sequence: number;
  readonly data: Buffer;
  /** The raw header block; empty if there is none. */
  readonly headers: string;
}

const NO_MESSAGE = [10037];
const NO_STREAM = [10059];
const NAME_IN_USE = [10058];
const WRONG_LAST_SEQUENCE = [10071, 10164];
const NO_PEERS = 10005;
const STORE_FAILED = 10077;
const OUT_OF_STORAGE = [10002, 10023, 10028, 10047];
const NOT_ENABLED = [10039, 10076];

/** For calls whose work grows with the stream. */
const BULK_TIMEOUT_MS = 10_000;
/** Subjects are paged by position, so pages overlap, lest an erase in between hide some. */
const PAGE_OVERLAP = 0.1;

/**
 * One JetStream stream, through plain requests. They make no consumers, are answered by the stream's
 * leader, and hold no state that a reconnect could lose.
 */
export class Stream {
  constructor(
    private readonly connection: LastingConnection,
    readonly name: string,
    readonly bucket: string,
  ) {}

  /** Undefined if the stream does not exist. */
  async info(): Promise<StreamInfo | undefined> {
    const info = await this.api<StreamInfo>('opening', 'INFO', {}, NO_STREAM);
    return info && this.fromLeader(info);
  }

  async bytes(): Promise<number> {
    return (await this.api<StreamInfo>('measuring', 'INFO', {}, []))!.state.bytes;
  }

  /** Does nothing if the stream exists. */
  async create(config: Partial<StreamConfig>): Promise<void> {
    await this.api('creating', 'CREATE', { ...config, name: this.name }, NAME_IN_USE, BULK_TIMEOUT_MS);
  }

  async append(subject: string, data: Uint8Array, timeoutMs = STORE_TIMEOUT_MS): Promise<number> {
    const what = `writing to ${this.bucket}`;
    const ack = await this.answer<{ seq: number }>(
      what,
      [],
      this.connection.call(what, subject, data, timeoutMs),
    );
    return ack!.seq;
  }

  /** Undefined unless the subject's last message is `lastSequence` (0: it has none). */
  async appendAfter(subject: string, data: Uint8Array, lastSequence: number): Promise<number | undefined> {
    const what = `writing to ${this.bucket}`;
    const condition = headers();
    condition.set('Nats-Expected-Last-Subject-Sequence', String(lastSequence));
    const reply = this.connection.call(what, subject, data, STORE_TIMEOUT_MS, condition);
    return (await this.answer<{ seq: number }>(what, WRONG_LAST_SEQUENCE, reply))?.seq;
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

  private api<T>(
    doing: string,
    verb: string,
    request: object,
    expected: number[],
    timeoutMs = STORE_TIMEOUT_MS,
  ): Promise<T | undefined> {
    const what = `${doing} ${this.bucket}`;
    const subject = `$JS.API.STREAM.${verb}.${this.name}`;
    return this.answer(what, expected, this.connection.call(what, subject, encodeJson(request), timeoutMs));
  }

  /** The reply, or undefined if it is one of the `expected` errors. */
  private async answer<T>(
    what: string,
    expected: number[],
    reply: Promise<Uint8Array>,
  ): Promise<T | undefined> {
    const bytes = await reply.catch((error: unknown) => {
      if (!hasFault(error, 'no-responders')) throw error;
      throw new TransportError('unavailable', `${what} failed: JetStream is not serving it just now`);
    });
    const answer = decodeJson(bytes) as T & { error?: ApiError };
    if (!answer.error) return answer;
    if (expected.includes(answer.error.err_code ?? 0)) return undefined;
    throw this.explain(what, answer.error);
  }

  private explain(what: string, { code, err_code: reason = 0, description }: ApiError): TransportError {
    const failure = (fault: TransportFault, advice = ''): TransportError =>
      new TransportError(fault, `${what} failed: ${description}${advice}`);
    if (reason === STORE_FAILED && description.includes('maximum bytes')) return bucketFull(this.bucket);
    if (OUT_OF_STORAGE.includes(reason)) return failure('full', '; give JetStream more storage');
    if (NOT_ENABLED.includes(reason)) return failure('refused', '; enable JetStream for this NATS account');
    if (reason === NO_PEERS)
      return failure('unavailable', '; start more NATS servers, or ask for fewer replicas');
    // A server that is starting denies streams that it has yet to load.
    const passing = code === 503 || code === 429 || NO_STREAM.includes(reason) || /offline/.test(description);
    return failure(passing ? 'unavailable' : 'refused');
  }
}
