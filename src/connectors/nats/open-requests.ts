import { headers, type Msg } from 'nats';
import { maskText, messageOf, toJson } from '../../toolkit.js';
import type { Task } from '../../api/index.js';
import { Received } from './decoding.js';

const MAX_OPEN = 10_000;
/** Requests and the parts of their answers, together. */
const MAX_OPEN_BYTES = 64 * 1024 * 1024;

export const [BAD_REQUEST, FAILED, UNAVAILABLE, TIMED_OUT] = [400, 500, 503, 504];

export interface OpenRequest {
  readonly number: number;
  readonly message: Received;
  readonly parts: string[];
  readonly timer: NodeJS.Timeout;
  bytes: number;
}

/** The requests that one spout task has taken. Each gets one reply: its answer, or the first error. */
export class OpenRequests {
  /** Those that have yet to be emitted, oldest first. */
  readonly waiting = new Set<OpenRequest>();
  private readonly open = new Map<number, OpenRequest>();
  private count = 0;
  private bytes = 0;

  constructor(
    private readonly task: Task,
    private readonly timeoutMs: number,
    private readonly combine: (parts: never[]) => unknown,
  ) {}

  add(message: Msg): void {
    const number = ++this.count;
    const late = (): void => this.fail(number, TIMED_OUT, `there was no answer within ${this.timeoutMs} ms`);
    const request = {
      number,
      message: new Received(message, 0, this.task.now()),
      parts: [],
      timer: setTimeout(late, this.timeoutMs),
      bytes: 0,
    };
    this.open.set(number, request);
    this.waiting.add(request);
    this.grow(request, message.data.length);
  }

  addPart(number: number, part: string): void {
    const request = this.open.get(number);
    request?.parts.push(part);
    if (request) this.grow(request, part.length);
  }

  /** All its parts have come. */
  answer(number: number): void {
    const request = this.open.get(number);
    if (!request) return;
    try {
      request.message.raw.respond(
        toJson(this.combine(request.parts.map((part) => JSON.parse(part) as never)) ?? null),
      );
      this.remove(request);
    } catch (error) {
      const tooLarge = (error as { code?: string }).code === 'MAX_PAYLOAD_EXCEEDED';
      this.fail(number, FAILED, tooLarge ? "the answer is over the server's max_payload" : messageOf(error));
    }
  }

  /** As NATS services report errors, so that their clients see one. */
  fail(number: number, code: number, reason: string): void {
    const request = this.open.get(number);
    if (!request) return;
    this.remove(request);
    const error = maskText(reason);
    const fields = headers();
    fields.set('Nats-Service-Error', error.replace(/\s+/g, ' ').slice(0, 1000));
    fields.set('Nats-Service-Error-Code', String(code));
    request.message.raw.respond(toJson({ error, code }), { headers: fields });
  }

  failAll(code: number, error: string): void {
    for (const number of [...this.open.keys()]) this.fail(number, code, error);
  }

  private grow(request: OpenRequest, bytes: number): void {
    request.bytes += bytes;
    this.bytes += bytes;
    if (this.open.size <= MAX_OPEN && this.bytes <= MAX_OPEN_BYTES) return;
    this.fail(request.number, UNAVAILABLE, 'too many requests, or too large ones, are under way');
  }

  private remove(request: OpenRequest): void {
    clearTimeout(request.timer);
    this.open.delete(request.number);
    this.waiting.delete(request);
    this.bytes -= request.bytes;
  }
}
