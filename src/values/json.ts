import { randomUUID } from 'node:crypto';
import { quoteAll } from './names.js';

/** JSON for anything a tuple can hold. What JSON lacks becomes a string or an array. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, substitute, indent);
}

function substitute(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // A Buffer's own toJSON has already run on `value`.
  const original = this[key];
  if (original instanceof Uint8Array) return Buffer.from(original).toString('base64');
  if (original instanceof Date && value === null) return String(original);
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString('base64');
  if (value instanceof Map || value instanceof Set || ArrayBuffer.isView(value)) {
    return Array.from(value as Iterable<unknown>);
  }
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value)))
    return String(value);
  return value;
}

/** In JSON. Strings are matched so that the digits inside them are passed over. */
const STRING_OR_LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;

/** Starts the strings that stand for long integers while a text is parsed. No input can hold it. */
const BIGINT_MARK = randomUUID();

/** Has `parse` read JSON text, and gives a BigInt for each integer in it that a number would round. */
export function withBigInts<Parsed extends object>(text: string, parse: (text: string) => Parsed): Parsed {
  // Text that is not JSON goes as it is, so that the error is about what was written.
  if (!/\d{16}/.test(text) || !isJson(text)) return parse(text);
  const marked = text.replace(STRING_OR_LONG_INTEGER, (token) =>
    token.startsWith('"') || Number.isSafeInteger(Number(token)) ? token : `"${BIGINT_MARK}${token}"`,
  );
  const parsed = parse(marked);
  // It does not recurse, since input may nest deeper than the stack.
  const holders = [parsed as Record<string, unknown>];
  for (const holder of holders) {
    for (const [key, value] of Object.entries(holder)) {
      if (typeof value === 'object' && value !== null) holders.push(value as Record<string, unknown>);
      else if (typeof value === 'string' && value.startsWith(BIGINT_MARK))
        holder[key] = BigInt(value.slice(BIGINT_MARK.length));
    }
  }
  return parsed;
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The given fields of a JSON object, or else all of it. If there is none, it throws an error that completes "the input …". */
export function tupleFromJson(text: string, fields?: readonly string[]): Record<string, unknown> {
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch (cause) {
    throw new Error(`is not JSON: ${(cause as Error).message}`, { cause });
  }
  if (typeof parsed !== 'object' || parsed === null || Array.isArray(parsed)) {
    throw new Error(`is not a JSON object, but ${Array.isArray(parsed) ? 'an array' : 'a lone value'}`);
  }
  const tuple = fields ? membersOf(parsed, fields) : (parsed as Record<string, unknown>);
  checkDigitsKept(text, tuple);
  if (text.includes('\\u') && /\\u[dD][89a-fA-F]/.test(text)) checkWellFormed(tuple);
  return tuple;
}

function membersOf(parsed: object, fields: readonly string[]): Record<string, unknown> {
  const tuple: Record<string, unknown> = {};
  let isEmpty = fields.length > 0;
  for (const field of fields) {
    if (!Object.hasOwn(parsed, field)) continue;
    tuple[field] = (parsed as Record<string, unknown>)[field];
    isEmpty = false;
  }
  if (isEmpty) {
    throw new Error(
      `has none of the fields ${quoteAll(fields)}; its keys are ${quoteAll(Object.keys(parsed).slice(0, 20))}`,
    );
  }
  return tuple;
}

const LONG_NUMBER_OR_EXPONENT = /\d{16}|[eE][+-]?\d{3,}\s*(?:[,}\]]|$)/;
const MAX_DEPTH_SEARCHED = 100;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** JSON.parse rounds a 64-bit id in silence, and two ids may then be one. */
export function checkDigitsKept(text: string, parsed: unknown): void {
  if (!mayBeChanged(parsed, 0) || !LONG_NUMBER_OR_EXPONENT.test(text)) return;
  let kept: Set<unknown> | undefined;
  for (const token of text.match(STRING_OR_NUMBER) ?? []) {
    const number = Number(token);
    if (!token.startsWith('"') && isChanged(token, number) && (kept ??= partsOf(parsed)).has(number))
      throw new Error(`holds ${token}, which JavaScript would round to ${number}: write it as a string`);
  }
}

/** Only a huge number or a zero can have been changed. Looking for one is far quicker than scanning the text. */
function mayBeChanged(value: unknown, depth: number): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER || value === 0;
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return false;
  if (depth === MAX_DEPTH_SEARCHED) return true;
  if (Array.isArray(value)) return value.some((item) => mayBeChanged(item, depth + 1));
  for (const key in value) if (mayBeChanged((value as Record<string, unknown>)[key], depth + 1)) return true;
  return false;
}

/** A fraction may become the nearest double. An integer may not, nor may a number that is out of range. */
function isChanged(token: string, number: number): boolean {
  if (!Number.isFinite(number)) return true;
  if (number === 0) return /^[^eE]*[1-9]/.test(token);
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER || /[eE]/.test(token)) return false;
  // From 1e21 on, String gives an exponent.
  return number.toLocaleString('en', { useGrouping: false }) !== token.replace(/\.0+$/, '');
}

/** Half a surrogate pair would travel as U+FFFD. */
function checkWellFormed(parsed: unknown): void {
  for (const part of partsOf(parsed)) {
    if (typeof part !== 'string' || part.isWellFormed()) continue;
    const half = JSON.stringify(/\p{Surrogate}/u.exec(part)![0]);
    throw new Error(`holds ${half}, half of a surrogate pair, which is no character: write both halves`);
  }
}

/** Every key and value. It does not recurse, since input may nest deeper than the stack. */
function partsOf(parsed: unknown): Set<unknown> {
  const parts = new Set([parsed]);
  for (const part of parts) {
    if (typeof part === 'object' && !ArrayBuffer.isView(part))
      for (const [key, member] of Object.entries(part ?? {})) parts.add(key).add(member);
  }
  return parts;
}
