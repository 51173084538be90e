import type { NatsConnection } from 'nats';
import { batchSink } from '../../api/batch-sink.js';
import type { Bolt } from '../../api/bolt.js';
import { TopologyError } from '../../api/errors.js';
import { quote } from '../../api/names.js';
import { checkBucket } from '../../transport/limits.js';
import { keySubject, natsConnection, type ServerOptions } from './connection.js';
import { ifMissing, streamInfo } from './jetstream-api.js';
import { bytesOf, publishAll, type Publication } from './publishing.js';

const KEY = /^[-/=\w]+(\.[-/=\w]+)*$/;
const MAX_KEY_LENGTH = 1024;

export interface KvSinkOptions<Tuple> extends ServerOptions {
  /** One that exists. */
  readonly bucket: string | undefined;
  readonly key: (tuple: Tuple) => string | number;
  /** Text, bytes, or a value to write as JSON; `null` deletes the key. The tuple by default. */
  readonly value?: ((tuple: Tuple) => unknown) | undefined;
}

/** Puts a value in a JetStream key-value bucket for each tuple. */
export function kvSink<Tuple = Record<string, unknown>>(options: KvSinkOptions<Tuple>): Bolt<Tuple, never> {
  const { bucket, key, value = (tuple) => tuple } = options;
  if (typeof bucket !== 'string' || typeof key !== 'function') {
    throw new TopologyError(
      'kvSink needs a bucket and a key, as in { bucket: "totals", key: (tuple) => tuple.id }',
    );
  }
  checkBucket(bucket);
  const connection = natsConnection(options);

  function publicationOf(tuple: Tuple, via: NatsConnection): Publication {
    const subject = keySubject(via, bucket!, checkKey(key(tuple)));
    const content = value(tuple);
    if (content === null) return { subject, data: new Uint8Array(), header: ['KV-Operation', 'DEL'] };
    return { subject, data: bytesOf(content) };
  }

  return batchSink({
    async prepare(task) {
      const nats = await task.use(connection);
      if (await streamInfo(await nats.current(), `KV_${bucket}`).catch(ifMissing)) return nats;
      throw new Error(`the bucket ${quote(bucket)} does not exist: create it, or correct the name`);
    },
    async write(batch, nats) {
      const via = await nats.current();
      await publishAll(via, batch, (tuple) => publicationOf(tuple, via));
    },
  });
}

function checkKey(key: unknown): string {
  const text = Number.isFinite(key) ? String(key) : key;
  if (typeof text === 'string' && text.length <= MAX_KEY_LENGTH && KEY.test(text)) return text;
  throw new Error(
    `its key is ${quote(key)}: use up to ${MAX_KEY_LENGTH} letters, digits, "-", "_", "/" and "=", with single dots between`,
  );
}
