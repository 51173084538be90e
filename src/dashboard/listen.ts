import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';

export interface Listening {
  readonly address: string;
  readonly port: number;
  close(graceMs?: number): Promise<void>;
}

export interface Place {
  /** 127.0.0.1 by default. */
  readonly host?: string | undefined;
  /** 0 for any that is free. */
  readonly port: number;
}

export class PortTaken extends Error {}

/** `flag` is the option that chooses the port. */
export async function listen(
  listener: RequestListener,
  { host = '127.0.0.1', port }: Place,
  flag: string,
): Promise<Listening> {
  const server = createServer(listener);
  await once(server.listen(port, host), 'listening').catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== 'EADDRINUSE') throw new Error(`cannot serve HTTP: ${cause.message}`, { cause });
    throw new PortTaken(`port ${port} is taken: stop what listens there, or choose another with ${flag}`);
  });
  return {
    ...(server.address() as AddressInfo),
    async close(graceMs = 0) {
      const cutOff = setTimeout(() => server.closeAllConnections(), graceMs);
      await once(server.close(), 'close');
      clearTimeout(cutOff);
    },
  };
}

/** `name` is for a server that listens on all addresses. */
export function urlOf({ address, port }: Listening, name: string): string {
  const host = address === '0.0.0.0' || address === '::' ? name : address;
  return `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
}
