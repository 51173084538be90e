import { parseDuration } from '../../toolkit.js';
import { spout, type Duration, type Spout, type SpoutOutput } from '../../api/index.js';
import { Backlog } from './backlog.js';
import { natsConnection, type ServerOptions } from './connection.js';
import { declared, type DecodingOptions } from '../decoding.js';
import { messageDecoder, emitNext, Received, type Message } from './decoding.js';
import { Listener } from './listener.js';
import { checkFilter } from './subjects.js';
import { Wakeup } from '../wakeup.js';

const MAX_WAITING = 100_000;
const MAX_WAITING_BYTES = 64 * 1024 * 1024;
const QUIET_MS = 1000;

export interface SubjectSpoutOptions<Tuple> extends DecodingOptions<Tuple, Message>, ServerOptions {
  /** It may have wildcards. */
  readonly subject: string | undefined;
  /** Once it has been connected and quiet this long, event time goes on without it. By default it waits. */
  readonly idleAfter?: Duration | undefined;
}

/** Emits a tuple for each message on a plain subject. NATS keeps none of them, so it cannot rewind. */
export function subjectSpout<Tuple = Record<string, unknown>>(
  options: SubjectSpoutOptions<Tuple>,
): Spout<Tuple> {
  const decode = messageDecoder('subjectSpout', options);
  const subject = checkFilter('subjectSpout', options.subject);
  const connection = natsConnection(options);
  const idleMs = options.idleAfter === undefined ? undefined : parseDuration(options.idleAfter, 'idleAfter');

  return spout({
    ...declared(options),
    rewindable: false,
    finite: false,
    async open(task) {
      const [backlog, news, nats] = [new Backlog(), new Wakeup(task.signal), await task.use(connection)];
      const overflow = { dropped: 0, reportedAt: -Infinity };
      const listener = new Listener(task, nats, [
        {
          subject,
          take(message) {
            if (backlog.size >= MAX_WAITING || backlog.bytes >= MAX_WAITING_BYTES)
              return void overflow.dropped++;
            backlog.add(new Received(message, 0, task.now()));
            task.metrics.lag.set(backlog.size);
            news.ring();
          },
        },
      ]);
      await listener.open();
      return { task, nats, backlog, news, listener, overflow };
    },
    async nextTuple(out: SpoutOutput<Record<string, unknown>>, { task, nats, backlog, news, overflow }) {
      if (overflow.dropped > 0 && (backlog.size === 0 || task.now() - overflow.reportedAt >= QUIET_MS)) {
        const { dropped } = overflow;
        Object.assign(overflow, { dropped: 0, reportedAt: task.now() });
        return out.reject(
          'messages came faster than the topology took them, and were dropped: read them from a JetStream stream',
          { subject, dropped },
        );
      }
      if (backlog.size === 0) {
        // It throws while there is no connection, and a spout that throws is not caught up.
        await nats.current();
        out.caughtUp();
        if (idleMs !== undefined) out.idle(idleMs);
        if (backlog.size === 0) await news.wait(QUIET_MS);
      }
      emitNext(decode, backlog, out);
      task.metrics.lag.set(backlog.size);
    },
    async close({ task, backlog, listener, overflow }) {
      await listener.close();
      const lost = backlog.size + overflow.dropped;
      if (lost > 0)
        task.report(
          new Error(`${lost} messages on ${subject} had not been emitted when the task closed, and are lost`),
        );
    },
  }) as Spout<Tuple>;
}
