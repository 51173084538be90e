import type { ApiError, NatsConnection, StreamInfo } from 'nats';
import { messageOf, quote } from '../../toolkit.js';
import { NO_STREAM } from '../../transport/nats/jetstream-api.js';
import { apiSubject } from './connection.js';

const TIMEOUT_MS = 5000;
const NO_MESSAGE = 10037;

export class JetStreamRefusal extends Error {
  constructor(
    message: string,
    readonly code: number | undefined,
  ) {
    super(message);
  }
}

export class StreamMissing extends Error {}

export interface StoredMessage {
  readonly seq: number;
  readonly time: string;
  /** Base64, as is `data`. */
  readonly hdrs?: string;
  readonly data?: string;
}

/** One request to JetStream's API. `what` completes "JetStream could not …". */
export async function callJetStream<Answer>(
  connection: NatsConnection,
  what: string,
  endpoint: string,
  body?: object,
): Promise<Answer> {
  const reply = await connection
    .request(apiSubject(connection, endpoint), body ? JSON.stringify(body) : '', { timeout: TIMEOUT_MS })
    .catch((error: unknown) => {
      const cause = messageOf(error) === '503' ? 'it is not enabled, or not ready' : messageOf(error);
      throw new Error(`JetStream could not ${what}: ${cause}`, { cause: error });
    });
  const answer = reply.json<Answer & { error?: ApiError }>();
  if (!answer.error) return answer;
  throw new JetStreamRefusal(
    `JetStream could not ${what}: ${answer.error.description}`,
    answer.error.err_code,
  );
}

/** What the stream's leader says of it. `details` asks for its subjects, or its deleted sequences. */
export async function streamInfo(
  connection: NatsConnection,
  stream: string,
  details?: { subjects_filter: string } | { deleted_details: true },
): Promise<StreamInfo> {
  const info = await callStream<StreamInfo>(connection, 'describe', 'INFO', stream, details);
  // During an election any replica answers, however far behind it is.
  if (info.config.num_replicas > 1 && !info.cluster?.leader)
    throw new Error(`the stream ${quote(stream)} has no leader just now`);
  return info;
}

/** One message, if the stream's leader has it. `next_by_subj` finds the first from `seq` on that matches. */
export async function storedMessage(
  connection: NatsConnection,
  stream: string,
  query: { seq: number; next_by_subj?: string } | { last_by_subj: string },
): Promise<StoredMessage | undefined> {
  try {
    return (await callStream<{ message: StoredMessage }>(connection, 'read', 'MSG.GET', stream, query))
      .message;
  } catch (error) {
    if (error instanceof JetStreamRefusal && error.code === NO_MESSAGE) return undefined;
    throw error;
  }
}

/** The sequence of the first message from `seq` on that matches the filter; Infinity if there is none. */
export async function nextSequence(
  connection: NatsConnection,
  stream: string,
  seq: number,
  filter = '>',
): Promise<number> {
  return (await storedMessage(connection, stream, { seq, next_by_subj: filter }))?.seq ?? Infinity;
}

/** For `catch`: gives undefined in place of a stream that does not exist. */
export function ifMissing(error: unknown): undefined {
  if (error instanceof StreamMissing) return undefined;
  throw error;
}

async function callStream<Answer>(
  connection: NatsConnection,
  verb: string,
  endpoint: string,
  stream: string,
  body: object | undefined,
): Promise<Answer> {
  const title = `the stream ${quote(stream)}`;
  try {
    return await callJetStream<Answer>(connection, `${verb} ${title}`, `STREAM.${endpoint}.${stream}`, body);
  } catch (error) {
    if (!(error instanceof JetStreamRefusal) || error.code !== NO_STREAM) throw error;
    // A server that is starting may say this too, so it is fatal only where any throw is: at the first open.
    throw new StreamMissing(`${title} does not exist: create it, or correct the name`);
  }
}
