/**
 * A consumer passes over removed messages without a word, just as over other subjects. This file finds the
 * sequences that hold no message, and says which of them cannot have held one that the spout wanted.
 */

import type { NatsConnection, StreamConfig, StreamInfo } from 'nats';
import { ifMissing, nextSequence, streamInfo } from './jetstream-api.js';

/** A stream with more deleted messages than this is not asked to list them. */
const MAX_LISTED = 10_000;

/** Both ends are included. */
export interface Sequences {
  readonly from: number;
  readonly to: number;
}

/** The sequences from `from` to `to` that these messages leave out. */
export function leftOut({ from, to }: Sequences, messages: readonly { sequence: number }[]): Sequences[] {
  const ranges: Sequences[] = [];
  for (const { sequence } of [...messages, { sequence: to + 1 }]) {
    if (sequence > from) ranges.push({ from, to: sequence - 1 });
    from = sequence + 1;
  }
  return ranges;
}

/** How many sequences after the stream's first message have none. */
export function holesInside({ state }: StreamInfo): number {
  return state.messages === 0 ? 0 : state.last_seq - state.first_seq + 1 - state.messages;
}

/** Whether one new message can remove the one before it, even from under a consumer that is waiting for it. */
export function replacesAtOnce(config: StreamConfig): boolean {
  return config.max_msgs_per_subject === 1 || config.allow_rollup_hdrs;
}

function expiresSingly(config: StreamConfig): boolean {
  return 'allow_msg_ttl' in config && config.allow_msg_ttl === true;
}

/** Whether a limit removes messages from the middle of the stream, and not only its oldest. */
function thinsOut(config: StreamConfig): boolean {
  return config.max_msgs_per_subject > 0 || config.allow_rollup_hdrs || expiresSingly(config);
}

/** The holes of a stream at one moment, which is after the consumer has passed them. */
export class StreamHoles {
  private displacing: Promise<boolean> | undefined;
  private origin: Promise<StreamInfo | undefined> | undefined;

  constructor(
    private readonly connection: NatsConnection,
    readonly info: StreamInfo,
    /** The spout's own. */
    private readonly filters: readonly string[],
    /** Holes that messages up to this sequence have caused are known already. */
    private readonly knownTo: number,
  ) {}

  /** The holes among what a filtered consumer has left out. Undefined if only an unfiltered one can tell. */
  async among(ranges: readonly Sequences[]): Promise<Sequences[] | undefined> {
    const inside = holesInside(this.info);
    const listed = inside > 0 && !(await this.inMiddleAreHarmless(ranges[0]!.from));
    if (listed && inside > MAX_LISTED) return undefined;
    const { state } = listed
      ? await streamInfo(this.connection, this.info.config.name, { deleted_details: true })
      : this.info;
    const first = state.messages === 0 ? state.last_seq + 1 : state.first_seq;
    const deleted = (state.deleted ?? []).filter((seq) => seq >= first).sort((a, b) => a - b);
    const holes: Sequences[] = [];
    let at = 0;
    for (const { from, to } of ranges) {
      if (from < first) holes.push({ from, to: Math.min(to, first - 1) });
      for (; at < deleted.length && deleted[at]! <= to; at++) {
        const seq = deleted[at]!;
        if (seq < from) continue;
        holes.push({ from: holes.at(-1)?.to === seq - 1 ? holes.pop()!.from : seq, to: seq });
      }
    }
    return holes;
  }

  /** Whether the hole is before the stream's first message, where a limit on the whole stream may have made it. */
  mayBeTrimmed({ from }: Sequences): boolean {
    const { config, state } = this.info;
    return from < state.first_seq && (config.max_age > 0 || config.max_msgs > 0 || config.max_bytes > 0);
  }

  /** Whether the hole never held a message on the spout's subjects. Ask in the order of the stream. */
  async isHarmless(hole: Sequences): Promise<boolean> {
    const harmless =
      hole.from < this.info.state.first_seq
        ? !this.mayBeTrimmed(hole) && (await this.onlyOthersDisplaced(hole.from))
        : await this.inMiddleAreHarmless(hole.from);
    return harmless || this.neverMirrored(hole);
  }

  private async inMiddleAreHarmless(from: number): Promise<boolean> {
    const { config } = this.info;
    // A mirror keeps its origin's sequences, and so has a hole for each message that it was not sent.
    return (Boolean(config.mirror) && !thinsOut(config)) || this.onlyOthersDisplaced(from);
  }

  /** Whether the limit for each subject can have removed other subjects' messages from there on, and none of ours. */
  private async onlyOthersDisplaced(from: number): Promise<boolean> {
    const { config, state } = this.info;
    const limit = config.max_msgs_per_subject;
    if (this.filters.length === 0 || limit <= 0 || state.messages < limit || expiresSingly(config))
      return false;
    return !(await (this.displacing ??= this.oursCanDisplace(Math.max(from, this.knownTo + 1))));
  }

  private async oursCanDisplace(from: number): Promise<boolean> {
    const { connection } = this;
    const { config } = this.info;
    for (const filter of this.filters) {
      if ((await nextSequence(connection, config.name, from, filter)) === Infinity) continue;
      if (replacesAtOnce(config)) return true;
      const listing = await streamInfo(connection, config.name, { subjects_filter: filter });
      const counts = Object.values(listing.state.subjects ?? {});
      const isPartial = ((listing as { total?: number }).total ?? 0) > counts.length;
      if (isPartial || counts.some((count) => count >= config.max_msgs_per_subject)) return true;
    }
    return false;
  }

  /** Whether this is a mirror whose origin still has all of those messages, and none that the mirror takes. */
  private async neverMirrored({ from, to }: Sequences): Promise<boolean> {
    const { mirror } = this.info.config;
    if (!mirror || mirror.external) return false;
    const origin = await (this.origin ??= streamInfo(this.connection, mirror.name).catch(ifMissing));
    if (!origin || origin.state.first_seq > from || holesInside(origin) > 0) return false;
    const filters = mirror.subject_transforms?.map(({ src }) => src) ?? [mirror.filter_subject];
    for (const filter of filters) {
      if ((await nextSequence(this.connection, mirror.name, from, filter || '>')) <= to) return false;
    }
    return true;
  }
}
