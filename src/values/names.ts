import { TopologyError } from './errors.js';
import { MAX_NAME_LENGTH } from './limits.js';

/** Names become subject tokens, keys and folder names. */
export const NAME_PATTERN = new RegExp(`^(?!__)[A-Za-z0-9_-]{1,${MAX_NAME_LENGTH}}$`);

export function checkName(kind: string, name: unknown): string {
  if (typeof name === 'string' && NAME_PATTERN.test(name)) return name;
  throw new TopologyError(
    `${quote(name)} is not a legal ${kind} name: use 1 to ${MAX_NAME_LENGTH} letters, digits, "-" or "_", not starting with "__"`,
  );
}

/** Shows a user's value inside a one-line message. */
export function quote(value: unknown): string {
  if (typeof value !== 'string') return String(value);
  return JSON.stringify(value.length > 100 ? `${value.slice(0, 100)}…` : value);
}

export function quoteAll(values: readonly unknown[]): string {
  return values.length === 0 ? 'none' : values.map(quote).join(', ');
}

export function shellWord(text: string): string {
  return /^[\w@./:+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
