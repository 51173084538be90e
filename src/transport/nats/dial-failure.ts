import { ErrorCode, type ServerInfo } from 'nats';
import { TransportError } from '../transport.js';
import type { ServerAddress } from './server-address.js';

/** The server greeted, and then turned the connection away or just hung up. It may be restarting. */
export class TurnedAway extends TransportError {
  constructor({ shown }: ServerAddress, why: string) {
    super('refused', `NATS at ${shown} ${why}`);
  }
}

const RAISE_CONNECTIONS = 'raise max_connections, allowing one for each daemon and three for each worker';

/** What to tell the user of a failed dial. Undefined if no server could be reached there. */
export function explainDialFailure({ shown }: ServerAddress, error: unknown): TransportError | undefined {
  if (error instanceof TransportError) return error;
  const { code = '', message } = error as NodeJS.ErrnoException;
  const refused = (why: string): TransportError => new TransportError('refused', `NATS at ${shown} ${why}`);
  if (code === (ErrorCode.AuthorizationViolation as string)) {
    return refused(
      'refused the credentials: give valid ones with --creds, --nkey, NATS_USER and NATS_PASSWORD, or NATS_TOKEN',
    );
  }
  if (code === (ErrorCode.ServerOptionNotAvailable as string))
    return refused('offers no TLS: turn it on there, or write nats:// and name no TLS file');
  if (/_ALERT_/.test(code))
    return refused(`refused the TLS handshake (${code}): give a client certificate that it trusts`);
  if (/CERT|SIGNATURE/.test(code)) {
    return refused(
      `has a certificate that is not trusted (${message}): use the name it bears, and name its authority with --tls-ca or NATS_CA`,
    );
  }
  return undefined;
}

/** For a failure after the greeting. Undefined unless the server ended the connection. */
export function turnedAway(address: ServerAddress, info: ServerInfo, error: unknown): TurnedAway | undefined {
  // The library rejects with nothing if the socket just closes.
  const { code, message = '' } = (error ?? { code: 'ECONNRESET' }) as Partial<NodeJS.ErrnoException>;
  const limit = /maximum (account active )?connections exceeded/.exec(message);
  if (limit) {
    const whose = limit[1] ? "this account's" : 'its';
    return new TurnedAway(address, `is at ${whose} limit of connections: ${RAISE_CONNECTIONS}`);
  }
  if (code !== 'ECONNRESET' && code !== 'EPIPE') return undefined;
  // The server's reset often overtakes the message that says why.
  const certificate = info.tls_verify ? 'on a client certificate that it does not trust, or ' : '';
  return new TurnedAway(
    address,
    `hung up, as it does ${certificate}at its own or the account's limit of connections: if that is reached, ${RAISE_CONNECTIONS}`,
  );
}

export function unreachable({ shown }: ServerAddress, error: unknown): string {
  const { code, message } = error as NodeJS.ErrnoException;
  return `${shown} (${code === 'ECONNREFUSED' ? 'connection refused' : message || code})`;
}
