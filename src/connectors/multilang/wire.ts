/** Storm's multilang protocol on a pipe: each message is JSON, followed by a line that says "end". */
import { randomUUID } from 'node:crypto';
import { isRecord, quote, toJson, withBigInts } from '../../toolkit.js';

/** Above the limit on a tuple, even when JSON escapes every character of it. */
const MAX_MESSAGE_LENGTH = 16 * 1024 * 1024;

/**
 * Other languages have 64-bit integers, which cross as BigInts: a number would round them. On the way out they
 * pass through JSON as strings with this mark, which is random so that no tuple's text has it.
 */
const BIG = `${randomUUID()}:`;
const MARKED = new RegExp(`"${BIG}(-?\\d+)"`, 'g');

export type ChildMessage = Readonly<Record<string, unknown>>;

export function encodeMessage(message: unknown): string {
  return `${toJson(markBigInts(message)).replace(MARKED, '$1')}\nend\n`;
}

function markBigInts(value: unknown): unknown {
  if (typeof value === 'bigint') return `${BIG}${value}`;
  if (Array.isArray(value)) return value.map(markBigInts);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, markBigInts(member)]));
}

/** Cuts a child's output into messages. It throws at anything else, with an error that completes "the child …". */
export class MessageReader {
  private line = '';
  private message = '';

  *read(chunk: string): Generator<ChildMessage> {
    const lines = chunk.split('\n');
    lines[0] = this.line + lines[0]!;
    this.line = lines.pop()!;
    for (const line of lines) {
      if (line === 'end' || line === 'end\r') yield this.finishMessage();
      else if (this.message || line.trimStart().startsWith('{')) this.message += `${line}\n`;
      else if (line.trim()) throw rubbish(line);
    }
    if (this.line.length + this.message.length > MAX_MESSAGE_LENGTH) {
      throw new Error(`sent a message of over ${MAX_MESSAGE_LENGTH} characters`);
    }
  }

  private finishMessage(): ChildMessage {
    const text = this.message;
    this.message = '';
    try {
      return withBigInts(text, (json) => JSON.parse(json) as ChildMessage);
    } catch {
      throw rubbish(text);
    }
  }
}

function rubbish(text: string): Error {
  return new Error(
    `printed ${quote(text.trim())}, which is not a multilang message (print to stderr instead)`,
  );
}
