import type { ApiError, NatsConnection, StreamInfo } from 'nats';
import { messageOf } from '../../api/errors.js';
import { quote } from '../../api/names.js';

const TIMEOUT_MS = 5000;
const STREAM_NOT_FOUND = 10059;

export class JetStreamRefusal extends Error {
  constructor(
    message: string,
    readonly code: number | undefined,
  ) {
    super(message);
  }
}

/** One request to JetStream's API. `what` completes "JetStream could not …". */
export async function callJetStream<Answer>(
  connection: NatsConnection,
  what: string,
  endpoint: string,
  body?: object,
): Promise<Answer> {
  const reply = await connection
    .request(`$JS.API.${endpoint}`, body ? JSON.stringify(body) : '', { timeout: TIMEOUT_MS })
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

/** `title` is what the user knows it as, such as `the bucket "totals"`. */
export async function streamInfo(
  connection: NatsConnection,
  stream: string,
  title = `the stream ${quote(stream)}`,
): Promise<StreamInfo> {
  const info = await callJetStream<StreamInfo>(
    connection,
    `describe ${title}`,
    `STREAM.INFO.${stream}`,
  ).catch((error: unknown) => {
    if (!(error instanceof JetStreamRefusal) || error.code !== STREAM_NOT_FOUND) throw error;
    // A server that is starting may say this too, so it is fatal only where any throw is: at the first open.
    throw new Error(`${title} does not exist: create it, or correct the name`);
  });
  // During an election any replica answers, however far behind it is.
  if (info.config.num_replicas > 1 && !info.cluster?.leader)
    throw new Error(`${title} has no leader just now`);
  return info;
}
