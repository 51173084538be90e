import type { NatsConnection, StreamInfo } from 'nats';
import { fatal, type Task } from '../../api/index.js';
import { quote, quoteAll } from '../../toolkit.js';
import { matcher } from '../../transport/wildcards.js';
import { DRIFT_MS, rewindAdvice, type Bounds } from '../bounds.js';
import type { Received } from './decoding.js';
import { nextSequence, streamInfo } from './jetstream-api.js';
import { sequenceAt } from './stream-search.js';

/** A position has a limited size, so a longer list of filters is stored as the one that covers it. */
const MAX_FILTERS_LENGTH = 4000;
/** With `ordered: false`, tasks take turns at this many sequences. Stored positions depend on it. */
export const BLOCK_LENGTH = 10_000;

/** What a program asks of one task of a jetStreamSpout. */
export interface ReadingPlan extends Bounds {
  readonly stream: string;
  /** The filters that were asked for, and the one that covers them all. */
  readonly filters: readonly string[];
  readonly filter: string | undefined;
  /** The time, and the zone's offset, when the program gave that `start`. It may have computed it from them. */
  readonly clock: { readonly at: number; readonly zone: number };
  readonly skipTrimmed: boolean;
  /** Whether tasks share the stream by subject, and not by blocks. One task always keeps the order. */
  readonly ordered: boolean;
  /** Whether a message is this task's to emit. */
  wants(message: Pick<Received, 'subject' | 'sequence'>): boolean;
}

/** The part of a plan that is stored with each position. */
export interface StoredPlan extends Pick<ReadingPlan, 'filters' | 'start' | 'clock'> {
  /** Set by `ordered: false`. */
  readonly byBlocks?: true;
  /** The sequence at which the run began. */
  readonly first: number;
  /** Messages from before this time are passed over, since the server takes a start in the future for "now". */
  readonly since: number;
  /** The `end` that was asked for, and the first sequence that it leaves out. */
  readonly end?: { readonly asked: 'now' | number; readonly sequence: number };
}

export function taskOfSequence(sequence: number, tasks: number): number {
  return Math.floor((sequence - 1) / BLOCK_LENGTH) % tasks;
}

export function storedPlan(
  { filters, filter, start, clock, ordered }: ReadingPlan,
  { first, since }: Pick<StoredPlan, 'first' | 'since'>,
): StoredPlan {
  const tooLong = filters.join().length > MAX_FILTERS_LENGTH;
  return {
    filters: tooLong ? [filter!] : filters,
    start,
    clock,
    first,
    since,
    ...(!ordered && { byBlocks: true }),
  };
}

/** An end is looked up once, so that it stays put through a crash or an update, however the stream grows. */
export async function storedEnd(
  connection: NatsConnection,
  info: StreamInfo,
  { end: asked }: ReadingPlan,
  old?: StoredPlan,
): Promise<Pick<StoredPlan, 'end'>> {
  if (asked === undefined) return {};
  if (old?.end) return { end: { asked, sequence: old.end.sequence } };
  let sequence = info.state.last_seq + 1;
  if (asked !== 'now') {
    // A removed message may have been from before the end, so only one that is still there can mark it.
    const after = await sequenceAt(connection, info, 1, asked);
    sequence = Math.min(sequence, await nextSequence(connection, info.config.name, after));
  }
  return { end: { asked, sequence } };
}

/**
 * A program runs again in every new worker, so a `start` that it computes from the clock changes at a crash too.
 * Only a change that the clock cannot have made is refused.
 */
export function checkStart(task: Task, old: StoredPlan, { start, clock }: ReadingPlan): void {
  if (start === old.start) return;
  const change = `the spout's start is ${showTime(start)}, but its position comes from the start ${showTime(old.start)}`;
  const remedy = `to read from the new start, ${rewindAdvice(task)}`;
  if (typeof start === 'number' && typeof old.start === 'number') {
    const [moved, elapsed] = [start - old.start, clock.at - old.clock.at];
    if (moved > 0 || elapsed <= 0 || clock.zone !== old.clock.zone) {
      if (Math.abs(moved - elapsed) > DRIFT_MS)
        task.report(new Error(`${change}, and it reads on from that position: ${remedy}`));
      return;
    }
  }
  throw fatal(`${change}: ${remedy}`);
}

export function checkSharing(task: Task, old: StoredPlan | undefined, { ordered }: ReadingPlan): void {
  if (ordered !== Boolean(old?.byBlocks)) return;
  throw fatal(
    `the spout's positions were taken with "ordered: ${!ordered}", so its tasks would now miss messages or repeat them: change that back, or ${rewindAdvice(task)}`,
  );
}

/** A task that has ended is never asked for more, so a later end would hold for only some of the subjects. */
export function checkEnd(task: Task, old: StoredPlan, { end, clock }: ReadingPlan, next: number): void {
  if (!old.end || end === old.end.asked) return;
  const { asked, sequence } = old.end;
  const remedy = `to read to another, ${rewindAdvice(task)}`;
  if (end === undefined) {
    if (next < sequence) return;
    throw fatal(
      `the spout now has no end, but this task has read up to the end ${showTime(asked)}: ${remedy}`,
    );
  }
  const moved = typeof end === 'number' && typeof asked === 'number' ? end - asked : Infinity;
  if (Math.abs(moved - (clock.at - old.clock.at)) > DRIFT_MS)
    task.report(
      new Error(`the spout's end is now ${showTime(end)}, but the run keeps the end that it had: ${remedy}`),
    );
}

/** Refuses filters that take in a message which the old ones have passed over. */
export async function checkFilters(
  connection: NatsConnection,
  task: Task,
  old: StoredPlan,
  { stream, filters }: ReadingPlan,
  next: number,
): Promise<void> {
  if (old.filters.length === 0) return;
  const wasRead = matcher(...old.filters);
  for (const filter of filters.length > 0 ? filters : ['>']) {
    // A filter that matches another, taken as a subject, covers it. Only a final ">" needs more than that.
    if (old.filters.includes(filter) || (!filter.endsWith('>') && wasRead(filter))) continue;
    const { state } = await streamInfo(connection, stream, { subjects_filter: filter });
    for (const subject of Object.keys(state.subjects ?? {})) {
      if (wasRead(subject) || (await nextSequence(connection, stream, old.first, subject)) >= next) continue;
      throw fatal(
        `the spout now reads ${filters.length > 0 ? quoteAll(filters) : 'all subjects'}, but its position was taken with ${quoteAll(old.filters)}, so it would miss earlier messages on ${quote(subject)}: read the new subjects with a spout of their own, or ${rewindAdvice(task)}`,
      );
    }
  }
}

function showTime(time: string | number): string {
  return quote(typeof time === 'number' ? new Date(time).toISOString() : time);
}

/** For a first start. Results would be partial if the stream had removed messages from `start` on. */
export function checkStartIsLeft(
  task: Task,
  { skipTrimmed, clock }: ReadingPlan,
  { config, state }: StreamInfo,
  start: number,
): void {
  const hasRemoved = state.messages > 0 ? state.first_seq > 1 : state.last_seq > 0;
  // Removed messages leave no times. They are known only to be older than the rest, and than max_age if that took them.
  const onlyAges =
    config.max_age > 0 && Math.max(config.max_msgs, config.max_bytes, config.max_msgs_per_subject) <= 0;
  const oldest = Date.parse(state.messages > 0 ? state.first_ts : state.last_ts);
  if (!hasRemoved || start >= oldest || (onlyAges && start >= clock.at - config.max_age / 1e6)) return;
  const cause = `the stream ${quote(config.name)} has nothing left from before ${new Date(oldest).toISOString()}, so it may have removed messages that came after the spout's start`;
  if (skipTrimmed) return task.report(new Error(cause));
  throw fatal(
    `${cause}: start at that time or later, or at "beginning"; or give the spout "skipTrimmed: true"`,
  );
}
