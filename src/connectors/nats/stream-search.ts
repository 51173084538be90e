/**
 * Reads back what a sink has stored. It asks the stream's leader for one message after another, since a consumer
 * may sit on a replica that lags, and a work queue allows none.
 */

import type { NatsConnection, StreamInfo } from 'nats';
import { callJetStream, ifMissing, storedMessage, streamInfo, type StoredMessage } from './jetstream-api.js';
import { overlap } from './subjects.js';

/** Each answer holds a whole message, and together they must not make the connection a slow consumer. */
const AT_ONCE = 32;

/** The streams that take these subjects. */
export async function streamsTaking(connection: NatsConnection, subjects: string[]): Promise<StreamInfo[]> {
  const found: StreamInfo[] = [];
  for (const subject of new Set(subjects)) {
    if (found.some(({ config }) => config.subjects.some((taken) => overlap(taken, subject)))) continue;
    const what = 'find a stream';
    const { streams } = await callJetStream<{ streams: string[] | null }>(connection, what, 'STREAM.NAMES', {
      subject,
    });
    const info = streams?.[0] && (await streamInfo(connection, streams[0]).catch(ifMissing));
    if (info) found.push(info);
  }
  return found;
}

/** The first sequence from `from` on that is past every message older than `time`. */
export async function sequenceAt(
  connection: NatsConnection,
  { config, state }: StreamInfo,
  from: number,
  time: number,
): Promise<number> {
  for (let to = state.last_seq + 1; from < to;) {
    const middle = Math.floor((from + to) / 2);
    const message = await storedMessage(connection, config.name, { seq: middle, next_by_subj: '>' });
    if (message && Date.parse(message.time) < time) from = message.seq + 1;
    else to = middle;
  }
  return from;
}

/** The stream's messages in order, up to the end that it had when it was described. */
export async function* messagesFrom(
  connection: NatsConnection,
  { config, state }: StreamInfo,
  from: number,
): AsyncGenerator<StoredMessage> {
  while (from <= state.last_seq) {
    const answers = await Promise.all(
      Array.from({ length: Math.min(AT_ONCE, state.last_seq - from + 1) }, (_, at) =>
        storedMessage(connection, config.name, { seq: from + at, next_by_subj: '>' }),
      ),
    );
    for (const message of answers) {
      if (!message) return;
      // A request for a removed message is answered with the next one.
      if (message.seq < from) continue;
      from = message.seq + 1;
      yield message;
    }
  }
}

export function headerOf({ hdrs = '' }: StoredMessage, name: string): string | undefined {
  const lines = Buffer.from(hdrs, 'base64').toString().split('\r\n');
  return lines
    .find((line) => line.startsWith(`${name}:`))
    ?.slice(name.length + 1)
    .trim();
}
