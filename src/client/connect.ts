import { openCluster, type Cluster } from '../cluster/cluster.js';
import { silentLog } from '../platform/log.js';
import { systemPlatform } from '../platform/platform.js';
import { connectNats } from '../transport/nats/connect.js';
import type { Transport } from '../transport/transport.js';
import { Client } from './client.js';
import { serverList } from './server-list.js';

export interface ConnectOptions {
  /** NATS URLs, in a list or separated by commas. By default NATS_URL, or else nats://127.0.0.1:4222. */
  readonly servers?: string | readonly string[] | undefined;
  /** By default, `default`. */
  readonly cluster?: string | undefined;
}

export class Connection extends Client {
  constructor(
    cluster: Cluster,
    private readonly transport: Transport,
  ) {
    super(cluster);
  }

  /** Topologies keep running. */
  close(): Promise<void> {
    return this.transport.close();
  }
}

/** Fails at once if no server answers. Once connected, it reconnects until it is closed. */
export async function connect({ servers, cluster }: ConnectOptions = {}): Promise<Connection> {
  const platform = systemPlatform(silentLog);
  const transport = await connectNats({ servers: serverList(servers), name: 'natstorm client' }, platform);
  try {
    return new Connection(await openCluster(transport, platform, { name: cluster }), transport);
  } catch (error) {
    await transport.close();
    throw error;
  }
}
