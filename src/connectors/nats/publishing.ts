import { headers, type ApiError, type MsgHdrs, type NatsConnection } from 'nats';
import type { SinkBatch } from '../../api/batch-sink.js';
import { isFatal, messageOf } from '../../api/errors.js';
import { toJson } from '../../api/json.js';
import { quote } from '../../api/names.js';

const AT_ONCE = 500;
const BYTES_AT_ONCE = 4 * 1024 * 1024;
const ACK_TIMEOUT_MS = 5000;
/** The message, or its headers, are over the stream's limit. No retry changes that. */
const TOO_LARGE = [10054, 10097];

export interface Publication {
  readonly subject: string;
  readonly data: Uint8Array;
  readonly header?: readonly [name: string, value: string] | undefined;
}

/** Text and bytes go as they are, and all else as JSON. */
export function bytesOf(value: unknown): Uint8Array {
  if (value instanceof Uint8Array) return value;
  if (value === undefined) throw new Error('there is nothing to write, as the value is undefined');
  return Buffer.from(typeof value === 'string' ? value : toJson(value));
}

/** Stores a message for each tuple, in order. A tuple that makes none, or one that can never be stored, is rejected. */
export async function publishAll<Tuple>(
  connection: NatsConnection,
  batch: SinkBatch<Tuple>,
  publicationOf: (tuple: Tuple, index: number) => Publication,
): Promise<void> {
  const refusals = new Map<number, string>();
  let underWay: Promise<unknown>[] = [];
  let bytes = 0;
  for (const [index, tuple] of batch.tuples.entries()) {
    try {
      const publication = publicationOf(tuple, index);
      underWay.push(
        publish(connection, publication).then((refusal) => refusal && refusals.set(index, refusal)),
      );
      bytes += publication.data.length;
    } catch (error) {
      if (isFatal(error)) return Promise.allSettled(underWay).then(() => Promise.reject(error as Error));
      refusals.set(index, messageOf(error));
    }
    if (underWay.length < AT_ONCE && bytes < BYTES_AT_ONCE) continue;
    await Promise.all(underWay);
    batch.signal.throwIfAborted();
    [underWay, bytes] = [[], 0];
  }
  await Promise.all(underWay);
  for (const [index, reason] of refusals) await batch.reject(index, reason);
}

/** Resolves to why the message can never be stored, if that is so. Rejects if it may be worth trying again. */
async function publish(
  connection: NatsConnection,
  { subject, data, header }: Publication,
): Promise<string | undefined> {
  let fields: MsgHdrs | undefined;
  if (header) (fields = headers()).set(...header);
  try {
    const reply = await connection.request(subject, data, { headers: fields, timeout: ACK_TIMEOUT_MS });
    const { error, seq } = reply.json<{ error?: ApiError; seq?: number }>();
    if (error && TOO_LARGE.includes(error.err_code!)) return `the stream refused it: ${error.description}`;
    if (error || !seq) throw new Error(error?.description ?? 'what answers there is not a stream');
    return undefined;
  } catch (error) {
    const { code } = error as { code?: string };
    if (code === 'MAX_PAYLOAD_EXCEEDED')
      return `its message of ${data.length} bytes is over the server's max_payload`;
    const cause = code === '503' ? 'no stream takes that subject; create one' : messageOf(error);
    throw new Error(`a message to ${quote(subject)} was not stored: ${cause}`, { cause: error });
  }
}
