import { MAX_PAYLOAD_BYTES } from '../transport.js';
import { isLoopback } from '../../values/loopback.js';
import type { Greeting } from './greeting.js';

const OLDEST_SAFE_TO_REPLICATE = '2.10.23';

/** Why natstorm will not use this server, worded to follow its name; undefined if it will. */
export function objectionToServer(
  { info, ip }: Greeting,
  requireAuthOffLoopback: boolean,
): string | undefined {
  const asksForCredentials = info.auth_required === true || info.tls_verify === true;
  if (requireAuthOffLoopback && !asksForCredentials && !isLoopback(ip)) {
    return 'asks for no credentials, so anyone who reaches it could run code on this cluster: turn on NATS authentication, or pass --insecure';
  }
  return undefined;
}

/** `limit` is the least of the server's, the account's and the user's, and is known only after logging in. */
export function objectionToPayloadLimit(limit: number): string | undefined {
  if (limit >= MAX_PAYLOAD_BYTES) return undefined;
  return `takes messages of only ${limit} bytes, and natstorm needs ${MAX_PAYLOAD_BYTES}: set max_payload to 1MB or more, for the server, the account and the user`;
}

export function isAtLeast(version: string, least: string): boolean {
  return version.localeCompare(least, 'en', { numeric: true }) >= 0;
}

export function objectionToReplicas(version: string, replicas: number): string | undefined {
  if (replicas === 1 || isAtLeast(version, OLDEST_SAFE_TO_REPLICATE)) return undefined;
  return `nats-server ${version} can lose replicated writes or let two writers win one compare-and-set: upgrade to ${OLDEST_SAFE_TO_REPLICATE} or later, or use one replica`;
}
