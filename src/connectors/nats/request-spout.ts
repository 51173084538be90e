import { isFatal, messageOf, parseDuration, TopologyError } from '../../toolkit.js';
import {
  fatal,
  spout,
  type Duration,
  type NoStreams,
  type Spout,
  type SpoutOutput,
  type Task,
} from '../../api/index.js';
import { natsConnection, type Nats, type ServerOptions } from './connection.js';
import { declared, type DecodingOptions } from '../decoding.js';
import { messageDecoder, type Message } from './decoding.js';
import { Listener } from './listener.js';
import { BAD_REQUEST, FAILED, OpenRequests, UNAVAILABLE } from './open-requests.js';
import { addressOf, callerOf, noticeFilter, parseNotice, type Requested } from './return-address.js';
import { checkFilter, isReserved } from './subjects.js';
import { Wakeup } from '../wakeup.js';

const QUIET_MS = 1000;

export interface RequestSpoutOptions<Tuple, Part> extends DecodingOptions<Tuple, Message>, ServerOptions {
  readonly subject: string | undefined;
  /** After this, the caller gets an error. 10 s by default. */
  readonly timeout?: Duration | undefined;
  /** Makes the answer of all that reached `replyBolt`, in no set order. Without it there must be just one part. */
  readonly combine?: ((parts: Part[]) => unknown) | undefined;
}

/**
 * Emits a tuple for each NATS request, with a further field `request`, and replies once all that came of that
 * tuple has been processed.
 */
export function requestSpout<Tuple = Record<string, unknown>, Part = Record<string, unknown>>(
  options: RequestSpoutOptions<Tuple, Part>,
): Spout<Requested<Tuple>> {
  const decode = messageDecoder('requestSpout', options);
  const subject = checkFilter('requestSpout', options.subject);
  const timeoutMs = parseDuration(options.timeout ?? '10s', 'the timeout of requestSpout');
  const connection = natsConnection(options);
  const { fields } = declared(options);
  if (fields.includes('request'))
    throw new TopologyError('requestSpout adds the field "request" itself: take it out of "fields"');

  return spout({
    fields: ['request', ...fields] as readonly string[],
    rewindable: false,
    finite: false,
    caller: callerOf(options),
    async open(task) {
      if (task.topology.graph.guarantee === 'at-most-once') {
        throw fatal(
          'requestSpout cannot tell when a request is done if tuples are not tracked: take out "at-most-once"',
        );
      }
      return listen(
        task,
        await task.use(connection),
        subject,
        new OpenRequests(task, timeoutMs, options.combine ?? onlyPart),
      );
    },
    async nextTuple(out: SpoutOutput<Record<string, unknown>, NoStreams, number>, { requests, news, inbox }) {
      // Requests say nothing of event time.
      out.idle();
      if (requests.waiting.size === 0) await news.wait(QUIET_MS);
      for (const request of requests.waiting) {
        const { number, message } = request;
        requests.waiting.delete(request);
        let tuple: ReturnType<typeof decode>;
        try {
          tuple = options.parse || options.schema || message.data.length > 0 ? decode(message) : {};
          if (!tuple) throw new Error('parse passed over it');
          out.emit({ ...tuple, request: addressOf(inbox, number, timeoutMs) }, { id: number });
          return out.idle();
        } catch (error) {
          if (!tuple && isFatal(error)) throw error;
          requests.fail(number, BAD_REQUEST, `the request makes no tuple: ${messageOf(error)}`);
        }
      }
    },
    ack: (number, { requests }) => requests.answer(number),
    fail: (number, { requests }, reason) => requests.fail(number, FAILED, reason),
    async close({ requests, listener }) {
      await listener.close();
      requests.failAll(UNAVAILABLE, 'the topology stopped, moved or rolled back before it had an answer');
    },
  }) as Spout<Requested<Tuple>>;
}

interface RequestTask {
  readonly requests: OpenRequests;
  readonly news: Wakeup;
  readonly inbox: string;
  readonly listener: Listener;
}

async function listen(task: Task, nats: Nats, subject: string, requests: OpenRequests): Promise<RequestTask> {
  await nats.current();
  const [inbox, news] = [nats.inbox(), new Wakeup(task.signal)];
  const listener = new Listener(task, nats, [
    {
      subject: noticeFilter(inbox),
      take(message) {
        const { number, notice } = parseNotice(message.subject);
        if (notice === 'part') requests.addPart(number, message.string());
        else requests.fail(number, FAILED, message.string());
        message.respond();
      },
    },
    {
      subject,
      take(message) {
        // The answer is published with the cluster's rights, which the caller may not have.
        if (!message.reply || isReserved(message.reply)) return;
        requests.add(message);
        news.ring();
      },
    },
  ]);
  await listener.open();
  return { requests, news, inbox, listener };
}

function onlyPart(parts: unknown[]): unknown {
  if (parts.length === 1) return parts[0];
  throw new Error(
    `the request gave ${parts.length} results, and its spout has no "combine" to make one answer of them`,
  );
}
