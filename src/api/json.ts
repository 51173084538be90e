import { quoteAll } from './names.js';

/** JSON for anything a tuple can hold. What JSON lacks becomes a string or an array. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, substitute, indent);
}

function substitute(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // A Buffer's own toJSON has already run on `value`.
  const original = this[key];
  if (original instanceof Uint8Array) return Buffer.from(original).toString('base64');
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString('base64');
  if (value instanceof Map || value instanceof Set || ArrayBuffer.isView(value)) {
    return Array.from(value as Iterable<unknown>);
  }
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value)))
    return String(value);
  return value;
}

/** In JSON. Strings are matched so that the digits inside them are passed over. */
export const STRING_OR_LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;

/** The given fields of a JSON object. If there is none, it throws an error that completes "the input …". */
export function tupleFromJson(text: string, fields: readonly string[]): Record<string, unknown> {
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch (cause) {
    throw new Error(`is not JSON: ${(cause as Error).message}`, { cause });
  }
  if (typeof parsed !== 'object' || parsed === null || Array.isArray(parsed)) {
    throw new Error(`is not a JSON object, but ${Array.isArray(parsed) ? 'an array' : 'a lone value'}`);
  }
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
  checkDigitsKept(text, tuple);
  return tuple;
}

/** JSON.parse rounds a 64-bit id in silence, and two ids may then be one. */
export function checkDigitsKept(text: string, parsed: unknown): void {
  if (!/\d{16}/.test(text)) return;
  let kept: Set<number> | undefined;
  for (const token of text.match(STRING_OR_LONG_INTEGER) ?? []) {
    if (token.startsWith('"')) continue;
    const number = Number(token);
    if (String(number) === token || !(kept ??= numbersIn(parsed)).has(number)) continue;
    // From 1e21 on, String gives an exponent.
    if (number.toLocaleString('en', { useGrouping: false }) === token) continue;
    throw new Error(`holds ${token}, which JavaScript would round to ${number}: write it as a string`);
  }
}

function numbersIn(value: unknown, numbers = new Set<number>()): Set<number> {
  if (typeof value === 'number') numbers.add(value);
  else if (typeof value === 'object')
    for (const member of Object.values(value ?? {})) numbersIn(member, numbers);
  return numbers;
}
