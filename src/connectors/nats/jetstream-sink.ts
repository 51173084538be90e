import { createHash } from 'node:crypto';
import { nuid } from 'nats';
import { batchSink } from '../../api/batch-sink.js';
import type { Bolt } from '../../api/bolt.js';
import { quote } from '../../api/names.js';
import { natsConnection, type ServerOptions } from './connection.js';
import { bytesOf, publishAll } from './publishing.js';
import { checkDestination } from './subjects.js';

const MAX_ID_LENGTH = 200;

export interface JetStreamSinkOptions<Tuple> extends ServerOptions {
  /** One that a stream takes. */
  readonly subject: string | undefined | ((tuple: Tuple) => string);
  /** What to write: text, bytes, or a value to write as JSON. The tuple by default. */
  readonly data?: ((tuple: Tuple) => unknown) | undefined;
  /** What tells this tuple from all others, so that the stream can drop a repeat. Checkpoints need none. */
  readonly id?: ((tuple: Tuple) => string | number | bigint) | undefined;
}

/** Stores a message in JetStream for each tuple. */
export function jetStreamSink<Tuple = unknown>(options: JetStreamSinkOptions<Tuple>): Bolt<Tuple, never> {
  const { subject, data = (tuple) => tuple, id } = options;
  if (typeof subject !== 'function') checkDestination(subject);
  const connection = natsConnection(options);

  return batchSink({
    async prepare(task) {
      const nats = await task.use(connection);
      await nats.current();
      // Ids are compared across the whole stream, where other sinks may write the same ones.
      const scope = `${task.topology.name}.${task.component}`;
      return { nats, scope, drawn: new WeakMap<object, string>() };
    },
    async write(batch, { nats, scope, drawn }) {
      const idOf = (tuple: Tuple, index: number): string => {
        if (id) return `${scope}.${headerSafe(id(tuple))}`;
        if (batch.id) return `${batch.id.run}.${batch.id.task}.${batch.id.checkpoint}.${index}`;
        // This one holds only when the batch is tried again in place.
        if (!drawn.has(tuple as object)) drawn.set(tuple as object, nuid.next());
        return drawn.get(tuple as object)!;
      };
      await publishAll(await nats.current(), batch, (tuple: Tuple, index) => ({
        subject: typeof subject === 'function' ? checkDestination(subject(tuple)) : subject!,
        data: bytesOf(data(tuple)),
        header: ['Nats-Msg-Id', idOf(tuple, index)],
      }));
    },
  });
}

function headerSafe(id: unknown): string {
  // Tuples with no id would all be dropped as repeats of the first.
  if (id === '' || Number.isNaN(id) || !['string', 'number', 'bigint'].includes(typeof id)) {
    throw new Error(`its id is ${quote(id)}: give a string or a number`);
  }
  const text = encodeURIComponent(id as string);
  return text.length <= MAX_ID_LENGTH ? text : createHash('sha256').update(text).digest('base64url');
}
