import { createConnection, type Socket } from 'node:net';
import { connect as connectTls, type ConnectionOptions as TlsOptions } from 'node:tls';
import type { ServerInfo } from 'nats';
import type { Cancel, Clock } from '../../platform/clock.js';
import type { ServerAddress } from './server-address.js';

export interface Greeting {
  readonly info: ServerInfo;
  /** The IP address that answered, whatever name led there. */
  readonly ip: string;
  /** Whether it spoke only after a TLS handshake, as under `handshake_first`. */
  readonly tlsFirst: boolean;
}

const MAX_GREETING_LENGTH = 64 * 1024;
const TIMEOUT_MS = 2000;
/** A server that has been silent this long may be waiting for a TLS handshake. */
const TLS_FIRST_AFTER_MS = 250;

/**
 * Reads the line that a server sends first, then hangs up. The client library cannot abandon a dial,
 * and would leak a socket on each try at a frozen server; so it is given only servers that have just spoken.
 */
export async function readGreeting(
  { host, port }: ServerAddress,
  tls: TlsOptions,
  clock: Clock,
  signal: AbortSignal,
): Promise<Greeting> {
  const sockets = [createConnection({ host, port })];
  const hangUp = (error?: Error): void => sockets.forEach((socket) => socket.destroy(error));
  const abandon = (): void => hangUp();
  // After a blocked event loop, timers run before I/O: the greeting may be waiting to be read.
  const after = (ms: number, act: () => void): Cancel => clock.after(ms, () => clock.soon(act));
  const timers = [after(TIMEOUT_MS, () => hangUp(new Error(`no answer within ${TIMEOUT_MS} ms`)))];
  signal.addEventListener('abort', abandon);
  try {
    return await new Promise((resolve, reject) => {
      let overTls: Promise<Greeting> | undefined;
      greetingOn(sockets[0]!, false).then(resolve, (error: Error) => {
        void (overTls ?? Promise.reject(error)).catch(() => reject(error));
      });
      const tryTls = (): void => {
        if (sockets[0]!.destroyed) return;
        sockets.push(connectTls({ ...tls, host, port }));
        overTls = greetingOn(sockets[1]!, true);
        overTls.then(resolve, (error: NodeJS.ErrnoException) => {
          // A server that was merely slow fails the handshake in other ways, and will yet greet in the clear.
          if (/_ALERT_|CERT|SIGNATURE/.test(error.code ?? '')) reject(error);
        });
      };
      timers.push(after(TLS_FIRST_AFTER_MS, tryTls));
    });
  } finally {
    for (const cancel of timers) cancel();
    signal.removeEventListener('abort', abandon);
    hangUp();
  }
}

function greetingOn(socket: Socket, tlsFirst: boolean): Promise<Greeting> {
  return new Promise((resolve, reject) => {
    let text = '';
    socket.setEncoding('utf8').on('data', (chunk: string) => {
      text += chunk;
      const end = text.indexOf('\r\n');
      if (end < 0 && text.length < MAX_GREETING_LENGTH) return;
      const info = parseInfo(text.slice(0, end));
      if (info) resolve({ info, ip: socket.remoteAddress ?? '', tlsFirst });
      else socket.destroy(new Error('what answers there is not a NATS server'));
    });
    socket.on('error', reject);
    socket.on('close', () => reject(new Error('the connection was closed')));
  });
}

function parseInfo(line: string): ServerInfo | undefined {
  try {
    return line.startsWith('INFO {') ? (JSON.parse(line.slice('INFO '.length)) as ServerInfo) : undefined;
  } catch {
    return undefined;
  }
}
