import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import {
  jwtAuthenticator,
  nkeyAuthenticator,
  type ConnectionOptions,
  type NKeyAuth,
  type TlsOptions,
} from 'nats';
import { checkSubject } from '../limits.js';
import { TransportError } from '../transport.js';
import { FILE_KINDS, type AccessFile, type NatsAccess } from './access.js';
import type { ServerAddress } from './server-address.js';

// The library's own reader of credentials files fails on Windows line ends, and without a last one.
const SEED = /\bSU[A-Z2-7]{56}\b/;
const JWT = /\beyJ[\w-]+\.[\w-]+\.[\w-]+/;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^]+-----END CERTIFICATE-----/;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^]+-----END [A-Z ]*PRIVATE KEY-----/;

export type Certificates = Pick<TlsOptions, 'ca' | 'cert' | 'key'>;

export type Login = Pick<ConnectionOptions, 'user' | 'pass' | 'token' | 'authenticator'> & {
  readonly inboxPrefix: string;
};

/** Who connects. A password or token in the server's URL comes before one given apart. */
export function loginOf(access: NatsAccess, { credentials }: ServerAddress): Login {
  const inUrl = Object.keys(credentials).length > 0;
  const secret = inUrl ? credentials : { user: access.user, pass: access.password, token: access.token };
  const key = readKey(access);
  // Still under _INBOX, which most permissions allow; and under a name, so that they can keep replies private.
  const user = key?.publicKey ?? secret.user?.replace(/[^\w-]/g, '_');
  const inboxPrefix = access.inboxPrefix ?? (user ? `_INBOX.${user}` : '_INBOX');
  checkSubject(inboxPrefix);
  return { ...secret, authenticator: key?.authenticator, inboxPrefix };
}

/** Undefined if no file is named. */
export function readCertificates(access: NatsAccess): Certificates | undefined {
  const ca = extract(access, 'tlsCa', CERTIFICATE, 'PEM certificate');
  const cert = extract(access, 'tlsCert', CERTIFICATE, 'PEM certificate');
  const key = extract(access, 'tlsKey', PRIVATE_KEY, 'PEM private key');
  if (!cert) return ca ? { ca } : undefined;
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    const cause = (error as NodeJS.ErrnoException).code;
    throw unfit(access, 'tlsKey', `does not open ${access.tlsCert} (${cause}): give its key, unencrypted`);
  }
  return { ca, cert, key };
}

function readKey(access: NatsAccess): (Pick<Login, 'authenticator'> & { publicKey: string }) | undefined {
  const file = access.creds ? 'creds' : 'nkey';
  const text = extract(access, file, SEED, "user's seed, which starts with SU");
  if (!text) return undefined;
  const seed = Buffer.from(text);
  const jwt = extract(access, 'creds', JWT, "user's JWT");
  try {
    const { nkey: publicKey } = nkeyAuthenticator(seed)() as NKeyAuth;
    return { publicKey, authenticator: jwt ? jwtAuthenticator(jwt, seed) : nkeyAuthenticator(seed) };
  } catch {
    throw unfit(access, file, 'holds a damaged seed: copy the file again');
  }
}

function extract(access: NatsAccess, file: AccessFile, pattern: RegExp, what: string): string | undefined {
  const path = access[file];
  if (!path) return undefined;
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    const cause = (error as NodeJS.ErrnoException).code;
    throw unfit(access, file, `cannot be read (${cause}): check its path and permissions`);
  }
  const found = pattern.exec(text)?.[0];
  if (!found) throw unfit(access, file, `holds no ${what}`);
  return found;
}

function unfit(access: NatsAccess, file: AccessFile, complaint: string): TransportError {
  return new TransportError('refused', `the ${FILE_KINDS[file]} ${access[file]} ${complaint}`);
}
