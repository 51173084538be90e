import { hashKey, parseDuration, quote, TopologyError } from '../../toolkit.js';
import { spout, type Duration, type Spout, type SpoutOutput, type Task } from '../../api/index.js';
import { matcher } from '../../transport/wildcards.js';
import { natsConnection, type ServerOptions } from './connection.js';
import { declared, type DecodingOptions } from '../decoding.js';
import { boundsOf } from '../bounds.js';
import { messageDecoder, emitNext, type Message, type Received } from './decoding.js';
import { taskOfSequence, type ReadingPlan } from './reading-plan.js';
import type { StreamPosition } from './stream-position.js';
import { StreamReader } from './stream-reader.js';
import { checkFilter, coveringFilter } from './subjects.js';

/** A quiet `nextTuple` returns this often, so that a position that has moved past others' messages is stored. */
const QUIET_MS = 1000;
const STREAM_NAME = /^[^\s.*>/\\]{1,255}$/;
const FIRST_VALUE = [0];

export interface JetStreamSpoutOptions<Tuple> extends DecodingOptions<Tuple, Message>, ServerOptions {
  readonly stream: string | undefined;
  /** Reads only these. They may have wildcards. */
  readonly subjects?: string | readonly string[] | undefined;
  /** Where a new run starts: `'beginning'`, which is the default, `'now'`, or a time. */
  readonly start?: 'beginning' | 'now' | Date | number | (string & {}) | undefined;
  /** Stops before the messages that were stored from then on: `'now'`, or a time that has passed. */
  readonly end?: 'now' | Date | number | (string & {}) | undefined;
  /** With false, tasks take turns at blocks of messages, whatever their subjects. By default a subject has one task. */
  readonly ordered?: boolean | undefined;
  /** Reports messages that the stream removed before they were read, and goes on. By default it stops there. */
  readonly skipTrimmed?: boolean | undefined;
  /** Once it has read all there is and been quiet this long, event time goes on without it. By default it waits. */
  readonly idleAfter?: Duration | undefined;
}

type Out = SpoutOutput<Record<string, unknown>>;

/** Emits a tuple for each message of a JetStream stream. By default each subject belongs to one task, and so keeps its order. */
export function jetStreamSpout<Tuple = Record<string, unknown>>(
  options: JetStreamSpoutOptions<Tuple>,
): Spout<Tuple> {
  const decode = messageDecoder('jetStreamSpout', options);
  const planFor = planner(options);
  const connection = natsConnection(options);
  const idleMs = options.idleAfter === undefined ? undefined : parseDuration(options.idleAfter, 'idleAfter');

  function emit(out: Out, reader: StreamReader): void {
    const gap = reader.takeSkippedGap();
    if (gap) out.reject(gap.cause, gap.record);
    else emitNext(decode, reader, out, options.stream);
  }

  async function awaitNext(out: Out, reader: StreamReader): Promise<void> {
    if (reader.finished) return out.end();
    if (reader.isCutOff) out.behind(options.stream);
    else if (reader.caughtUp) {
      out.caughtUp(options.stream);
      if (idleMs !== undefined) out.idle(idleMs);
    }
    if (!reader.failure) await reader.news.wait(QUIET_MS);
    if (reader.ready) emit(out, reader);
    else if (reader.failure) throw reader.failure;
  }

  return spout({
    ...declared(options),
    emitsFresh: !options.parse,
    finite: options.end !== undefined,
    splits: () => [options.stream!],
    open: async (task: Task<StreamPosition>) =>
      new StreamReader(task, await task.use(connection), planFor(task)).open(),
    nextTuple: (out: Out, reader) => (reader.ready ? emit(out, reader) : awaitNext(out, reader)),
    position: (reader) => reader.position,
    close: (reader) => reader.close(),
  }) as Spout<Tuple>;
}

function planner<Tuple>(options: JetStreamSpoutOptions<Tuple>): (task: Task) => ReadingPlan {
  const { stream, subjects = [], skipTrimmed = false } = options;
  if (typeof stream !== 'string' || !STREAM_NAME.test(stream)) {
    throw new TopologyError(
      `the stream of jetStreamSpout is ${quote(stream)}: give a stream's name, such as "ORDERS"`,
    );
  }
  const filters = [subjects].flat().map((filter) => checkFilter('jetStreamSpout', filter));
  const filter = filters.length > 0 ? coveringFilter(filters) : undefined;
  const matches = filters.length > 0 ? matcher(...filters) : undefined;
  const { start, end } = boundsOf('jetStreamSpout', options, { mayStartLater: true });
  const clock = { at: Date.now(), zone: new Date().getTimezoneOffset() };

  return ({ index, count }) => {
    const ordered = options.ordered !== false || count === 1;
    const taskOf = (message: Pick<Received, 'subject' | 'sequence'>): number =>
      ordered ? hashKey([message.subject], 0, FIRST_VALUE) % count : taskOfSequence(message.sequence, count);
    const wants: ReadingPlan['wants'] = (message) =>
      (count === 1 || taskOf(message) === index) && (!matches || matches(message.subject));
    return { stream, filters, filter, start, end, clock, skipTrimmed, ordered, wants };
  };
}
