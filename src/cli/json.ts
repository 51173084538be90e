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

export function jsonLines(value: unknown): string[] {
  return toJson(value, 2).split('\n');
}
