import { isIP } from 'node:net';
import {
  connect,
  DebugEvents,
  ErrorCode,
  Events,
  type ConnectionOptions,
  type NatsConnection,
  type ServerInfo,
} from 'nats';
import type { Platform } from '../../platform/platform.js';
import { hasFault, TransportError } from '../transport.js';
import { FILE_KINDS, type NatsTarget } from './access.js';
import { readGreeting } from './greeting.js';
import { loginOf, readCertificates, type Certificates } from './login.js';
import { announcedAddress, parseServerAddress, type ServerAddress } from './server-address.js';
import { objectionToServer } from './server-fitness.js';

export interface NatsOptions extends NatsTarget {
  /** Shown in the server's list of connections. */
  readonly name: string;
  /** Keep dialling while no server answers, instead of failing at once. */
  readonly waitForServer?: boolean | undefined;
  readonly requireAuthOffLoopback?: boolean | undefined;
}

const DIAL_TIMEOUT_MS = 2000;
const HANDSHAKE_TIMEOUT_MS = 5000;
const REDIAL_MS = 250;

// A silent server is given up after 6 to 8 s. Pings are counted, not timed, so a blocked event loop costs only one.
const LIVENESS = { pingInterval: 2000, maxPingOut: 3 };

/** Knows the servers, those given and those they announce, and makes connections to them in turn. */
export class Dialer {
  /** Where the last connection may take replies. */
  inboxPrefix = '_INBOX';
  private readonly given: ServerAddress[];
  private announced: ServerAddress[] = [];
  private last: ServerAddress | undefined;
  private readonly stopping = new AbortController();

  constructor(
    private readonly options: NatsOptions,
    private readonly platform: Platform,
  ) {
    this.given = options.servers.map(parseServerAddress);
    if (this.given.length === 0)
      throw new TransportError('refused', 'no NATS server is named: pass --nats or set NATS_URL');
  }

  /** The server last connected to, fit to be shown. */
  get server(): string | undefined {
    return this.last?.shown;
  }

  /** Tries each server once. A refusal is reported ahead of mere silence. */
  async dial(): Promise<NatsConnection> {
    const failures: TransportError[] = [];
    for (const address of this.candidates()) {
      if (this.stopping.signal.aborted) break;
      try {
        const connection = await this.dialOne(address);
        this.last = address;
        this.learnFrom(connection.info);
        return connection;
      } catch (error) {
        failures.push(explain(address, error));
      }
    }
    const reasons = failures.map((failure) => failure.message).join(', ');
    throw (
      failures.find((failure) => hasFault(failure, 'refused')) ??
      new TransportError(
        'unavailable',
        `cannot reach NATS at ${reasons}: start one (natstorm dev does), or name another with --nats or NATS_URL`,
      )
    );
  }

  /** Dials until it connects, is stopped, or meets an error that `isFinal`. */
  async keepDialling(isFinal: (error: unknown) => boolean): Promise<NatsConnection> {
    let reported: string | undefined;
    for (;;) {
      try {
        return await this.dial();
      } catch (error) {
        if (this.stopping.signal.aborted || isFinal(error)) throw error;
        const { message } = error as TransportError;
        if (message !== reported) this.platform.log.warn(`still trying: ${message}`);
        reported = message;
      }
      await this.pause();
    }
  }

  /** Acts on a connection's news until it closes. `forbidden` hears of a subject that may not be published to. */
  async watch(connection: NatsConnection, forbidden?: (subject: string) => void): Promise<void> {
    for await (const { type, data, permissionContext } of connection.status()) {
      // Left alone, the library would wait for ever to drain its backlog into a frozen server.
      if (type === DebugEvents.StaleConnection) await connection.close();
      else if (type === Events.Update) this.learnFrom(connection.info);
      else if (type === Events.Error)
        this.platform.log.warn({ error: data, ...permissionContext }, 'NATS reported an error');
      if (permissionContext?.operation === 'publish') forbidden?.(permissionContext.subject);
    }
  }

  stop(): void {
    this.stopping.abort();
  }

  private learnFrom(info: ServerInfo | undefined): void {
    const source = this.last;
    if (!source || !info?.connect_urls) return;
    this.announced = info.connect_urls
      .filter((url) => URL.canParse(`nats://${url}`))
      .map((url) => announcedAddress(source, url))
      .filter(({ host, port }) => !this.given.some((given) => given.host === host && given.port === port));
  }

  /** The server that was just lost comes last, since it may be frozen and slow to fail. */
  private candidates(): ServerAddress[] {
    const all = [...this.given, ...this.announced];
    const next = all.findIndex(({ host, port }) => host === this.last?.host && port === this.last.port) + 1;
    return [...all.slice(next), ...all.slice(0, next)];
  }

  private async dialOne(address: ServerAddress): Promise<NatsConnection> {
    const { access = {} } = this.options;
    const login = loginOf(access, address);
    const certificates = readCertificates(access);
    const greeting = await readGreeting(address, DIAL_TIMEOUT_MS, this.platform.clock, this.stopping.signal);
    const objection = objectionToServer(greeting, this.options.requireAuthOffLoopback ?? false);
    if (objection) throw new TransportError('refused', `NATS at ${address.shown} ${objection}`);
    if (greeting.info.tls_verify && !access.tlsCert)
      throw new TransportError('refused', `NATS at ${address.shown} asks for a ${FILE_KINDS.tlsCert}`);
    const connection = await connect({
      servers: `${address.host.includes(':') ? `[${address.host}]` : address.host}:${address.port}`,
      name: this.options.name,
      ...login,
      ...tlsOptions(address, greeting.info, certificates),
      ...LIVENESS,
      timeout: HANDSHAKE_TIMEOUT_MS,
      // The library's own reconnect stalls behind a send backlog, and its own resolver asks DNS before the hosts file.
      reconnect: false,
      resolve: false,
      noAsyncTraces: true,
    }).catch((error: unknown) => {
      // The server's reset often overtakes the alert that says why. It may also just be restarting.
      const { code } = error as NodeJS.ErrnoException;
      if (!greeting.info.tls_verify || (code !== 'ECONNRESET' && code !== 'EPIPE')) throw error;
      throw new Error('it hung up, as it does on a client certificate that it does not trust');
    });
    this.inboxPrefix = login.inboxPrefix;
    return connection;
  }

  private pause(): Promise<void> {
    const { signal } = this.stopping;
    return new Promise((resolve) => {
      const finish = (): void => {
        cancel();
        signal.removeEventListener('abort', finish);
        resolve();
      };
      const cancel = this.platform.clock.after(REDIAL_MS, finish);
      signal.addEventListener('abort', finish);
    });
  }
}

function tlsOptions(
  { requireTls, certificateName: host }: ServerAddress,
  info: ServerInfo,
  certificates: Certificates | undefined,
): Pick<ConnectionOptions, 'tls'> {
  if (!requireTls && !certificates && !info.tls_required && !info.tls_available) return {};
  // The library hands these on to node:tls.
  const tls = { ...certificates, handshakeFirst: false, host, servername: isIP(host) ? '' : host };
  return { tls };
}

function explain({ shown }: ServerAddress, error: unknown): TransportError {
  if (error instanceof TransportError) return error;
  const { code = '', message } = error as NodeJS.ErrnoException;
  if (code === (ErrorCode.AuthorizationViolation as string)) {
    return new TransportError(
      'refused',
      `NATS at ${shown} refused the credentials: give valid ones with --creds, --nkey, NATS_USER and NATS_PASSWORD, or NATS_TOKEN`,
    );
  }
  if (code === (ErrorCode.ServerOptionNotAvailable as string)) {
    return new TransportError(
      'refused',
      `NATS at ${shown} offers no TLS: turn it on there, or write nats:// and name no TLS file`,
    );
  }
  if (/_ALERT_/.test(code)) {
    return new TransportError(
      'refused',
      `NATS at ${shown} refused the TLS handshake (${code}): give a client certificate that it trusts`,
    );
  }
  if (/CERT|SIGNATURE/.test(code)) {
    return new TransportError(
      'refused',
      `NATS at ${shown} has a certificate that is not trusted (${message}): use the name it bears, and name its authority with --tls-ca or NATS_CA`,
    );
  }
  return new TransportError(
    'unavailable',
    `${shown} (${code === 'ECONNREFUSED' ? 'connection refused' : message || code})`,
  );
}
