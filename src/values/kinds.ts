export function isPromise(value: unknown): value is PromiseLike<unknown> {
  return value !== undefined && typeof (value as PromiseLike<unknown> | null)?.then === 'function';
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return value instanceof Object && Object.getPrototypeOf(value) === Object.prototype;
}
