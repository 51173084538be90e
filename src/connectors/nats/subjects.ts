import { quote, TopologyError } from '../../toolkit.js';
import { checkSubject, checkSubjectFilter } from '../../transport/limits.js';

/** A message there is a command, to the server or to Nimbus. Neither data nor a caller may pick such a subject. */
const RESERVED = /^(\$|natstorm\.)/;

export function isReserved(subject: string): boolean {
  return RESERVED.test(subject);
}

export function checkDestination(subject: unknown): string {
  if (typeof subject !== 'string') throw new TopologyError(`the subject is ${quote(subject)}: give a string`);
  checkSubject(subject);
  if (!isReserved(subject)) return subject;
  throw new TopologyError(
    `the subject ${quote(subject)} is reserved: use one that starts with neither "$" nor "natstorm."`,
  );
}

export function checkFilter(connector: string, filter: unknown): string {
  if (typeof filter !== 'string')
    throw new TopologyError(`${connector} has no subject: give it one, such as "orders.>"`);
  checkSubjectFilter(filter);
  return filter;
}

/** Whether some subject matches both filters. */
export function overlap(one: string, other: string): boolean {
  const [left, right] = [one.split('.'), other.split('.')];
  for (const [at, token] of left.entries()) {
    const opposite = right[at];
    if (opposite === undefined) return false;
    if (token === '>' || opposite === '>') return true;
    if (token !== opposite && token !== '*' && opposite !== '*') return false;
  }
  return left.length === right.length;
}

/** One filter that takes in all of these, since a consumer on nats-server 2.9 has only one. */
export function coveringFilter(filters: readonly string[]): string {
  const lists = filters.map((filter) => filter.split('.'));
  const shortest = Math.min(...lists.map(({ length }) => length));
  const open = lists.some((tokens) => tokens.length > shortest || tokens.at(-1) === '>');
  const common = lists[0]!
    .slice(0, shortest)
    .map((token, at) => (lists.every((tokens) => tokens[at] === token) ? token : '*'));
  return common.with(-1, open ? '>' : common.at(-1)!).join('.');
}
