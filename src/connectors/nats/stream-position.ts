import type { NatsConnection, StreamInfo } from 'nats';
import { fatal } from '../../api/errors.js';
import { quote } from '../../api/names.js';
import { callJetStream, JetStreamRefusal } from './jetstream-api.js';

const NO_MESSAGE = 10037;

export interface StreamPosition {
  readonly stream: string;
  /** The first sequence that is yet to be emitted or passed over. */
  readonly next: number;
  /** A message that was read, and its time, by which to tell this stream from a new one of its name. 0 if none. */
  readonly seen: number;
  readonly seenAt: number;
}

export function checkRewindable({ config }: StreamInfo): void {
  if ((config.retention as string) === 'limits') return;
  throw fatal(
    `the stream ${quote(config.name)} has ${config.retention} retention, so what is read could not be read again after a crash: use a stream with limits retention, which may source this one`,
  );
}

/** Throws unless the stream is the one that the position was taken in. */
export async function checkSameStream(
  connection: NatsConnection,
  { config: { name }, state }: StreamInfo,
  { stream, next, seen, seenAt }: StreamPosition,
): Promise<void> {
  const remedy = 'submit with --fresh to start again';
  if (stream !== name)
    throw fatal(`the stored position is in the stream ${quote(stream)}, not ${quote(name)}: ${remedy}`);
  if (
    next <= state.last_seq + 1 &&
    (seen === 0 || ((await timeOf(connection, name, seen)) ?? seenAt) === seenAt)
  )
    return;
  throw fatal(
    `the stream ${quote(name)} is not the one that was read up to message ${next - 1}, as it has been recreated or has lost its end: ${remedy}`,
  );
}

export function describeTrim(stream: string, from: number, first: number): string {
  return `the stream ${quote(stream)} removed messages ${from} to ${first - 1} before they were read`;
}

async function timeOf(connection: NatsConnection, stream: string, seq: number): Promise<number | undefined> {
  try {
    const what = `read the stream ${quote(stream)}`;
    const { message } = await callJetStream<{ message: { time: string } }>(
      connection,
      what,
      `STREAM.MSG.GET.${stream}`,
      { seq },
    );
    return Date.parse(message.time);
  } catch (error) {
    if (error instanceof JetStreamRefusal && error.code === NO_MESSAGE) return undefined;
    throw error;
  }
}
