import type { NatsConnection, StreamInfo } from 'nats';
import { fatal } from '../../api/index.js';
import { quote } from '../../toolkit.js';
import { storedMessage } from './jetstream-api.js';

/** Release 0.1.0 stored only the members that are not optional. */
export interface StreamPosition {
  readonly stream: string;
  /** The first sequence that is yet to be emitted or passed over. */
  readonly next: number;
  /** A message of the stream, and its time, by which to tell this stream from a new one of its name. 0 if none. */
  readonly seen: number;
  readonly seenAt: number;
  /** When the stream was created. */
  readonly created?: number;
  /** So many sequences from `next` to `knownTo` had no message when the run began, or at a skip. They are no gap. */
  readonly knownHoles?: number;
  readonly knownTo?: number;
  /** A StoredPlan as JSON, since a position is copied after every tuple, and a string costs nothing to copy. */
  readonly plan?: string;
}

export function checkRewindable({ config }: StreamInfo): void {
  if ((config.retention as string) === 'limits') return;
  throw fatal(
    `the stream ${quote(config.name)} has ${config.retention} retention, so what is read could not be read again after a crash: use a stream with limits retention, which may source this one`,
  );
}

/** The stream's last message, as a position names it. */
export function lastSeen({ state }: StreamInfo): Pick<StreamPosition, 'seen' | 'seenAt'> {
  return { seen: state.last_seq, seenAt: Math.max(0, Date.parse(state.last_ts)) };
}

/** Whether the stream still holds the history that the position was taken in. */
export async function isSameStream(
  connection: NatsConnection,
  { config, state, created }: StreamInfo,
  position: Omit<StreamPosition, 'plan'>,
): Promise<boolean> {
  if (position.next > state.last_seq + 1) return false;
  const seen = position.seen > 0 && (await storedMessage(connection, config.name, { seq: position.seen }));
  if (seen) return Date.parse(seen.time) === position.seenAt;
  // A new mirror has the same sequences as the old one. A restore, or a restart of an old server, can change
  // `created`, but leaves older messages in the stream.
  const createdAt = Date.parse(created);
  if (config.mirror || (state.messages > 0 && Date.parse(state.first_ts) < createdAt)) return true;
  const existedAt = Math.max(position.created ?? 0, position.seenAt);
  return existedAt === 0 || createdAt <= existedAt;
}
