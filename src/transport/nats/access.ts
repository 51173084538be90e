import { resolve } from 'node:path';
import { TransportError } from '../transport.js';
import { checkDomain } from './domain.js';

/** How to be let in to NATS. Files are read at each connection, so they can be renewed in place. */
export interface NatsAccess {
  readonly user?: string | undefined;
  readonly password?: string | undefined;
  readonly token?: string | undefined;
  /** A credentials file: a user's JWT and seed. */
  readonly creds?: string | undefined;
  /** A file with a user's nkey seed. */
  readonly nkey?: string | undefined;
  /** A PEM file with the authorities to trust, in place of the system's. */
  readonly tlsCa?: string | undefined;
  /** A PEM file with a client certificate. */
  readonly tlsCert?: string | undefined;
  /** A PEM file with that certificate's key. */
  readonly tlsKey?: string | undefined;
  /** Where replies come. By default `_INBOX.` and the user's name or public key. */
  readonly inboxPrefix?: string | undefined;
  /** The JetStream domain to use, such as a leaf node's hub. By default, the server's own. */
  readonly domain?: string | undefined;
}

export interface NatsTarget {
  /** `nats://host:port` or `tls://host:port`, with `user:password@` or `token@` if need be. */
  readonly servers: readonly string[];
  readonly access?: NatsAccess | undefined;
}

const VARIABLES = {
  user: 'NATS_USER',
  password: 'NATS_PASSWORD',
  token: 'NATS_TOKEN',
  creds: 'NATS_CREDS',
  nkey: 'NATS_NKEY',
  tlsCa: 'NATS_CA',
  tlsCert: 'NATS_CERT',
  tlsKey: 'NATS_KEY',
  inboxPrefix: 'NATS_INBOX_PREFIX',
  domain: 'NATS_JS_DOMAIN',
} as const satisfies Record<keyof NatsAccess, string>;
const SETTINGS = Object.keys(VARIABLES) as (keyof NatsAccess)[];

export const FILE_KINDS = {
  creds: 'credentials file (--creds, NATS_CREDS)',
  nkey: 'nkey file (--nkey, NATS_NKEY)',
  tlsCa: 'authority file (--tls-ca, NATS_CA)',
  tlsCert: 'client certificate (--tls-cert, NATS_CERT)',
  tlsKey: 'client key (--tls-key, NATS_KEY)',
} as const;
export type AccessFile = keyof typeof FILE_KINDS;

/** What such a file holds, given by mistake for its name. No error may quote it. */
const FILE_CONTENTS = /-----|\bS[A-Z2-7]{57}\b|^eyJ/;

/** Each setting as given, or else from the environment. Paths become absolute. */
export function accessOf(given: NatsAccess, env: NodeJS.ProcessEnv = process.env): NatsAccess {
  const access: { -readonly [Setting in keyof NatsAccess]: string } = {};
  for (const setting of SETTINGS) {
    const value = given[setting] ?? env[VARIABLES[setting]];
    if (value) access[setting] = setting in FILE_KINDS ? pathOf(setting as AccessFile, value) : value;
  }
  if (access.creds && access.nkey)
    refuse(`there is both a ${FILE_KINDS.creds} and an ${FILE_KINDS.nkey}: give only one`);
  if (!access.tlsCert !== !access.tlsKey)
    refuse(`a ${FILE_KINDS.tlsCert} and a ${FILE_KINDS.tlsKey} go together: give both`);
  if (access.password && !access.user) refuse('there is a NATS password but no user: set NATS_USER');
  if (access.domain) checkDomain(access.domain);
  return access;
}

/** For a worker's environment. A setting that is absent hides any that the worker would inherit. */
export function variablesOf({ servers, access = {} }: NatsTarget): NodeJS.ProcessEnv {
  const settings = SETTINGS.map((setting) => [VARIABLES[setting], access[setting]] as const);
  return { NATS_URL: servers.join(','), ...Object.fromEntries(settings) };
}

/** In a worker or one of its threads: the way to its cluster. */
export function inheritedTarget(env: NodeJS.ProcessEnv = process.env): NatsTarget {
  return { servers: env.NATS_URL!.split(','), access: accessOf({}, env) };
}

function pathOf(file: AccessFile, value: string): string {
  if (FILE_CONTENTS.test(value)) refuse(`the ${FILE_KINDS[file]} is given as text: give a file's path`);
  return resolve(value);
}

function refuse(message: string): never {
  throw new TransportError('refused', message);
}
