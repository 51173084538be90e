import { openCluster, type Cluster } from '../cluster/cluster.js';
import { silentLog } from '../platform/log.js';
import { systemPlatform } from '../platform/platform.js';
import { accessOf, type NatsAccess } from '../transport/nats/access.js';
import { connectNats } from '../transport/nats/connect.js';
import { withContext } from '../transport/nats/context.js';
import type { Transport } from '../transport/transport.js';
import { Client } from './client.js';
import { serverList } from '../transport/nats/server-address.js';

/** Each of the credentials and TLS files that is left out is taken from the environment. */
export interface ConnectOptions extends NatsAccess {
  /** NATS URLs, in a list or separated by commas. By default NATS_URL, or else nats://127.0.0.1:4222. */
  readonly servers?: string | readonly string[] | undefined;
  /** A context of the `nats` command, to use in place of the environment's settings. */
  readonly context?: string | undefined;
  /** By default, `default`. */
  readonly cluster?: string | undefined;
}

export class Connection extends Client {
  constructor(
    cluster: Cluster,
    private readonly transport: Pick<Transport, 'close'>,
  ) {
    super(cluster);
  }

  /** Topologies keep running. */
  close(): Promise<void> {
    return this.transport.close();
  }
}

/** Fails at once if no server answers. Once connected, it reconnects until it is closed. */
export async function connect(options: ConnectOptions = {}): Promise<Connection> {
  const platform = systemPlatform(silentLog);
  const env = withContext(options);
  const target = { servers: serverList(options.servers, env), access: accessOf(options, env) };
  const transport = await connectNats({ ...target, name: 'natstorm client' }, platform);
  try {
    return new Connection(await openCluster(transport, platform, { name: options.cluster }), transport);
  } catch (error) {
    await transport.close();
    throw error;
  }
}
