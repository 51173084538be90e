import { TransportError } from '../transport.js';

export interface ServerAddress {
  readonly host: string;
  readonly port: number;
  /** For people: any password or token is masked. */
  readonly shown: string;
  readonly requireTls: boolean;
  /** The name its certificate must bear. */
  readonly certificateName: string;
  readonly credentials: { readonly user?: string; readonly pass?: string; readonly token?: string };
}

export const DEFAULT_PORT = 4222;
const DEFAULT_SERVER = `nats://127.0.0.1:${DEFAULT_PORT}`;

/** Hides the password in `user:password@host`, or the token in `token@host`, even in a malformed URL. */
function maskUrl(url: string): string {
  return url.replace(/^(\s*\w+:\/\/)?([^:@]*:)?.*@/s, '$1$2***@');
}

export function parseServerAddress(text: string): ServerAddress {
  try {
    const url = new URL(text.includes('://') ? text : `nats://${text.trim()}`);
    // A path, query or fragment here is most likely the rest of an unescaped password.
    const hasExtras = url.pathname.length > 1 || url.search !== '' || url.hash !== '';
    if (!['nats:', 'tls:'].includes(url.protocol) || url.hostname === '' || hasExtras) throw new TypeError();
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const [user, pass] = [decodeURIComponent(url.username), decodeURIComponent(url.password)];
    return {
      host,
      port: url.port === '' ? DEFAULT_PORT : Number(url.port),
      shown: maskUrl(url.href),
      requireTls: url.protocol === 'tls:',
      certificateName: host,
      credentials: pass ? { user, pass } : user ? { token: user } : {},
    };
  } catch {
    // No cause: it would carry the password.
    // A comma in a password cuts the URL short, before its @.
    const shown = text.includes('@') ? maskUrl(text) : text.replace(/:(?!\/\/|\d+$)[^\]]+$/, ':***');
    throw new TransportError(
      'refused',
      `${JSON.stringify(shown)} is not a NATS address: write nats://HOST:PORT or tls://HOST:PORT, with any USER:PASSWORD@ or TOKEN@ percent-encoded`,
    );
  }
}

/** A fellow cluster member that `source` announced, reached with the same credentials and TLS demands. */
export function announcedAddress(source: ServerAddress, hostAndPort: string): ServerAddress {
  const { host, port, shown } = parseServerAddress(hostAndPort);
  return { ...source, host, port, shown };
}

export function serverList(
  given: string | readonly string[] | undefined,
  env: NodeJS.ProcessEnv = process.env,
): string[] {
  const servers = given ?? (env.NATS_URL || DEFAULT_SERVER);
  const list = typeof servers === 'string' ? servers.split(',') : servers;
  return list.map((server) => server.trim()).filter(Boolean);
}
