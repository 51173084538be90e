import { createHash, timingSafeEqual } from 'node:crypto';
import { isIP } from 'node:net';
import { isLoopback } from '../values/loopback.js';

export interface Policy {
  /** The address that the server listens on. */
  readonly address: string;
  /** The host names that it answers to, besides localhost and addresses. */
  readonly names: readonly string[];
  readonly token: string;
}

export interface Knock {
  readonly method: string;
  /** Whether it asks for something that says nothing of the cluster: the page's files, or its health. */
  readonly open: boolean;
  readonly host: string | undefined;
  readonly origin: string | undefined;
  readonly authorization: string | undefined;
}

export interface Objection {
  readonly status: 401 | 403;
  readonly error: string;
}

/** Why a request may not be served, if it may not. */
export function objectionTo(knock: Knock, { address, names, token }: Policy): Objection | undefined {
  const asked = urlIn(`http://${knock.host ?? ''}`);
  const name = asked?.hostname.replace(/^\[(.*)\]$/, '$1') ?? '';
  // Another site can point a name of its own at this address, but it cannot be an address.
  if (name !== 'localhost' && !isIP(name) && !names.some((known) => known.toLowerCase() === name)) {
    return { status: 403, error: 'this server does not answer to that Host: add the name with --ui-name' };
  }
  if (knock.origin !== undefined && urlIn(knock.origin)?.host !== asked?.host) {
    return { status: 403, error: 'requests from pages of other origins are refused' };
  }
  const reads = knock.method === 'GET' || knock.method === 'HEAD';
  // A name that is not loopback's means that a proxy has brought the request from elsewhere.
  const free = reads && (knock.open || (isLoopback(address) && isLoopback(name)));
  if (free || isToken(/^Bearer +(\S+)$/i.exec(knock.authorization ?? '')?.[1] ?? '', token)) return undefined;
  if (knock.authorization !== undefined)
    return {
      status: 401,
      error: 'that token is wrong: without NATSTORM_UI_TOKEN, each start makes a new one',
    };
  const what = reads ? 'off loopback, reading' : 'a change';
  return { status: 401, error: `${what} needs the dashboard's token: send "Authorization: Bearer TOKEN"` };
}

function urlIn(text: string): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}

function isToken(given: string, token: string): boolean {
  const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digestOf(given), digestOf(token));
}
