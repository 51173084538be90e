import type { ServerInfo } from 'nats';
import { TransportError } from '../transport.js';

const API = '$JS.API.';
const DOMAIN = /^[^\s.*>]+$/;

export function checkDomain(domain: string): void {
  if (DOMAIN.test(domain)) return;
  throw new TransportError(
    'refused',
    `${JSON.stringify(domain)} is not a JetStream domain: give its name alone, with no dot, space or wildcard`,
  );
}

/** The domain, unless it is the server's own. There the plain subjects work, and are what permissions name. */
export function foreignDomain(
  domain: string | undefined,
  server: ServerInfo | undefined,
): string | undefined {
  return domain === (server as { domain?: string } | undefined)?.domain ? undefined : domain;
}

/**
 * A subject as it must be written to reach another JetStream domain. Leaf nodes block `$JS.API` and `$KV`, and
 * pass all else, the `$O` subjects of object stores included.
 */
export function subjectIn(domain: string | undefined, subject: string): string {
  if (domain === undefined) return subject;
  if (subject.startsWith(API)) return `$JS.${domain}.API.${subject.slice(API.length)}`;
  return subject.startsWith('$KV.') ? `$JS.${domain}.API.${subject}` : subject;
}
