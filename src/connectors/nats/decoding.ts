import { isUtf8 } from 'node:buffer';
import type { Msg, MsgHdrs } from 'nats';
import type { SpoutOutput } from '../../api/index.js';
import { checkDigitsKept, isFatal, messageOf } from '../../toolkit.js';
import { decoderOf, type Decode, type DecodingOptions } from '../decoding.js';

/** With its error and place, this much of a message still fits in a dead letter. */
const MAX_KEPT_BYTES = 900_000;

/** What `parse` is given. */
export interface Message {
  readonly subject: string;
  readonly data: Uint8Array;
  readonly headers: MsgHdrs | undefined;
  /** Its place in its stream; 0 if it came from none. */
  readonly sequence: number;
  /** When the stream stored it, or else when it arrived, in epoch milliseconds. */
  readonly time: number;
  /** Throws if the data is not UTF-8. */
  text(): string;
  json<T = Record<string, unknown>>(): T;
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

export class Received implements Message {
  /** Set once `json` has been called. */
  jsonText: string | undefined;

  constructor(
    readonly raw: Msg,
    readonly sequence: number,
    readonly time: number,
  ) {}

  get subject(): string {
    return this.raw.subject;
  }

  get data(): Uint8Array {
    return this.raw.data;
  }

  get headers(): MsgHdrs | undefined {
    return this.raw.headers;
  }

  text(): string {
    return utf8.decode(this.data);
  }

  json<T>(): T {
    return JSON.parse((this.jsonText = this.text())) as T;
  }

  /** For a dead letter. */
  record(): Record<string, unknown> {
    const kept = Buffer.from(this.data.subarray(0, MAX_KEPT_BYTES));
    return { subject: this.subject, data: isUtf8(kept) ? kept.toString() : kept };
  }
}

export function messageDecoder<Tuple>(
  connector: string,
  options: DecodingOptions<Tuple, Message>,
): Decode<Received> {
  const decode = decoderOf(connector, options, (message) => message.text());
  return (message) => {
    const tuple = decode(message);
    try {
      // Only numbers that reach the tuple count, since `parse` may pass over a long id for its twin that is a string.
      if (message.jsonText !== undefined) checkDigitsKept(message.jsonText, tuple);
    } catch (cause) {
      throw new Error(`it ${messageOf(cause)}`, { cause });
    }
    return tuple;
  };
}

/**
 * Takes messages until one makes a tuple or a dead letter. Stopping at one that `parse` passes over would look
 * like an empty source, which is polled with backoff.
 */
export function emitNext(
  decode: Decode<Received>,
  source: { take(): Received | undefined },
  out: SpoutOutput<Record<string, unknown>>,
  stream?: string,
): void {
  for (let message = source.take(); message; message = source.take()) {
    let tuple: ReturnType<typeof decode>;
    try {
      tuple = decode(message);
      if (!tuple) continue;
      return out.emit(tuple, stream === undefined ? undefined : { split: stream, appendedAt: message.time });
    } catch (error) {
      // A tuple that is too deep or too large is fatal at `emit`, but its sender must not fail the topology.
      if (!tuple && isFatal(error)) throw error;
      const place = stream === undefined ? {} : { stream, sequence: message.sequence };
      return out.reject(`the message makes no tuple: ${messageOf(error)}`, { ...place, ...message.record() });
    }
  }
}
