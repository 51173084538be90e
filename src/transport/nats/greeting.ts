import { createConnection } from 'node:net';
import type { ServerInfo } from 'nats';
import type { Clock } from '../../platform/clock.js';
import type { ServerAddress } from './server-address.js';

export interface Greeting {
  readonly info: ServerInfo;
  /** The IP address that answered, whatever name led there. */
  readonly ip: string;
}

const MAX_GREETING_LENGTH = 64 * 1024;

/**
 * Reads the line that a server sends first, then hangs up. The client library cannot abandon a dial,
 * and would leak a socket on each try at a frozen server; so it is given only servers that have just spoken.
 */
export function readGreeting(
  address: ServerAddress,
  timeoutMs: number,
  clock: Clock,
  signal: AbortSignal,
): Promise<Greeting> {
  return new Promise((resolve, reject) => {
    const socket = createConnection({ host: address.host, port: address.port }).setEncoding('utf8');
    const fail = (reason: string): void => void socket.destroy(new Error(reason));
    const abandon = (): void => void socket.destroy();
    const cancelDeadline = clock.after(timeoutMs, () =>
      clock.soon(() => fail(`no answer within ${timeoutMs} ms`)),
    );
    signal.addEventListener('abort', abandon);
    let text = '';
    socket.on('data', (chunk: string) => {
      text += chunk;
      const end = text.indexOf('\r\n');
      if (end < 0 && text.length < MAX_GREETING_LENGTH) return;
      const info = parseInfo(text.slice(0, end));
      if (!info) return fail('what answers there is not a NATS server');
      resolve({ info, ip: socket.remoteAddress ?? '' });
      socket.destroy();
    });
    socket.on('error', reject);
    socket.on('close', () => {
      cancelDeadline();
      signal.removeEventListener('abort', abandon);
      reject(new Error('the connection was closed'));
    });
  });
}

function parseInfo(line: string): ServerInfo | undefined {
  try {
    return line.startsWith('INFO {') ? (JSON.parse(line.slice('INFO '.length)) as ServerInfo) : undefined;
  } catch {
    return undefined;
  }
}
