import type { NatsConnection } from 'nats';
import { messageOf, quote } from '../../toolkit.js';
import type { SinkId } from '../../api/index.js';
import { NAME_IN_USE } from '../../transport/nats/jetstream-api.js';
import { keySubject } from './connection.js';
import { callJetStream, JetStreamRefusal, storedMessage, StreamMissing } from './jetstream-api.js';
import { publish, type Ack } from './publishing.js';

const BUCKET = 'natstorm-sinks';
const STREAM = `KV_${BUCKET}`;
/** Room for some 20,000 tasks. After that, the entry that has gone unwritten for longest makes way. */
const MAX_BYTES = 4 * 1024 * 1024;
const NOT_READY = 10008;

/** How far one task of a sink has got with its latest batch. */
export interface Progress {
  readonly checkpoint: number;
  /** The index of the first tuple that has not been sent. */
  readonly next: number;
  /** The indexes before `next` whose messages may or may not have been stored. */
  readonly unsure: readonly number[];
  /** The latest message that is known to be stored. */
  readonly last?: (Ack & { readonly id: string }) | undefined;
}

export interface LedgerEntry extends Progress {
  /** When it was written, by the server's clock. */
  readonly time: number;
}

/** One task's key in a bucket beside the streams that it writes, so that a backup of them holds it too. */
export class SinkLedger {
  private readonly key: string;
  private revision = 0;

  constructor(
    private readonly connection: NatsConnection,
    { run, task }: SinkId,
  ) {
    this.key = `${run}.${task}`;
  }

  async read(): Promise<LedgerEntry | undefined> {
    const query = { last_by_subj: `$KV.${BUCKET}.${this.key}` };
    const get = (): ReturnType<typeof storedMessage> => storedMessage(this.connection, STREAM, query);
    const message = await get()
      .catch((error: unknown) => {
        if (!(error instanceof StreamMissing)) throw error;
        // A server that is starting denies streams that it has, so only a second read can say that there is no entry.
        return this.createBucket().then(get);
      })
      .catch(explain);
    this.revision = message?.seq ?? 0;
    if (!message?.data) return undefined;
    const progress = JSON.parse(Buffer.from(message.data, 'base64').toString()) as Progress;
    return { ...progress, time: Date.parse(message.time) };
  }

  /** Fails if the entry has changed since it was read, which stops a task that has been replaced. */
  async write(progress: Progress): Promise<void> {
    const ack = await publish(this.connection, {
      subject: keySubject(this.connection, BUCKET, this.key),
      data: Buffer.from(JSON.stringify(progress)),
      headers: { 'Nats-Expected-Last-Subject-Sequence': String(this.revision) },
    }).catch(explain);
    this.revision = ack!.seq;
  }

  private async createBucket(replicas = 3): Promise<void> {
    try {
      await callJetStream(this.connection, 'create it', `STREAM.CREATE.${STREAM}`, {
        name: STREAM,
        subjects: [`$KV.${BUCKET}.>`],
        max_msgs_per_subject: 1,
        max_bytes: MAX_BYTES,
        num_replicas: replicas,
        allow_rollup_hdrs: true,
      });
    } catch (error) {
      if (!(error instanceof JetStreamRefusal) || error.code === NOT_READY) throw error;
      if (error.code === NAME_IN_USE) return;
      if (replicas === 1) throw error;
      // Only JetStream knows whether it has three servers, and whether the account may use them.
      await this.createBucket(1);
    }
  }
}

function explain(error: unknown): never {
  const cause = messageOf(error);
  const lasting = error instanceof JetStreamRefusal || /permissions violation|not enabled/i.test(cause);
  const remedy = lasting ? '; if its NATS user can have no such bucket, give the sink "ledger: false"' : '';
  throw new Error(`the sink cannot use its ledger, the bucket ${quote(BUCKET)}: ${cause}${remedy}`, {
    cause: error,
  });
}
