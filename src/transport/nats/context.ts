import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { TransportError } from '../transport.js';
import { FILE_KINDS, variablesOf, type NatsAccess } from './access.js';
import { DEFAULT_PORT } from './server-address.js';

/** What each setting is called in a context file of the `nats` command. */
const FIELDS = {
  user: 'user',
  password: 'password',
  token: 'token',
  creds: 'creds',
  nkey: 'nkey',
  tlsCa: 'ca',
  tlsCert: 'cert',
  tlsKey: 'key',
  inboxPrefix: 'inbox_prefix',
  domain: 'jetstream_domain',
} as const satisfies Record<keyof NatsAccess, string>;

/** To pass over one of these would be to connect as someone else, or to somewhere else. */
const UNSUPPORTED = ['nsc', 'user_jwt', 'socks_proxy', 'jetstream_api_prefix', 'windows_cert_store'];
const SECRET_STORE = /^(?:env|file|nsc|op|data):(?:\/\/|.*;base64,)/;

export interface ServerChoice {
  readonly context?: string | undefined;
  readonly servers?: unknown;
}

/**
 * The environment with a context's settings as its `NATS_` variables. A context that is asked for replaces
 * them all. `NATS_CONTEXT` only fills gaps, and only if no server is named, so its credentials go to no other.
 */
export function withContext(
  { context, servers }: ServerChoice,
  env: NodeJS.ProcessEnv = process.env,
): NodeJS.ProcessEnv {
  if (context !== undefined) return { ...env, ...readContext(context, env) };
  if (!env.NATS_CONTEXT || env.NATS_URL || servers !== undefined) return env;
  const gaps = Object.entries(readContext(env.NATS_CONTEXT, env)).filter(([name]) => !env[name]);
  return { ...env, ...Object.fromEntries(gaps) };
}

function readContext(name: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const folder = join(env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'nats', 'context');
  const file = isAbsolute(name) ? name : join(folder, `${name}.json`);
  const refusal = (complaint: string): TransportError =>
    new TransportError('refused', `the NATS context ${file} ${complaint}`);
  let fields: Record<string, unknown>;
  try {
    fields = { ...(JSON.parse(new TextDecoder().decode(readFileSync(file))) as object) };
  } catch (error) {
    // The parser's own message would quote the file, which may hold a password.
    const { code = 'it is not JSON in UTF-8' } = error as NodeJS.ErrnoException;
    throw refusal(`cannot be read (${code}): give --context or NATS_CONTEXT a name from "nats context ls"`);
  }
  const text = (field: string): string => {
    const value = fields[field] ?? '';
    if (typeof value !== 'string') throw refusal(`has a "${field}" that is not text: correct it`);
    if (SECRET_STORE.test(value))
      throw refusal(
        `takes its "${field}" from a URI, which natstorm cannot follow: give a plain value or path`,
      );
    return value;
  };
  const unsupported = UNSUPPORTED.find((field) => fields[field]);
  if (unsupported)
    throw refusal(`sets "${unsupported}", which natstorm does not support: use one without it`);

  const access = Object.entries(FIELDS).map(([setting, field]) => [
    setting,
    setting in FILE_KINDS ? expandPath(text(field), env) : text(field),
  ]);
  const servers = (text('url') || `127.0.0.1:${DEFAULT_PORT}`)
    .split(',')
    .map((url) => (fields.tls_first ? url.trim().replace(/^(?:nats:\/\/|tls:\/\/)?/, 'tls://') : url.trim()));
  return variablesOf({ servers, access: Object.fromEntries(access) as NatsAccess });
}

/** `~` and variables, as the `nats` command expands them. */
function expandPath(path: string, env: NodeJS.ProcessEnv): string {
  return path
    .replace(/\$\{(\w+)\}|\$(\w+)/g, (_, braced?: string, bare?: string) => env[(braced ?? bare)!] ?? '')
    .replace(/^~/, homedir);
}
