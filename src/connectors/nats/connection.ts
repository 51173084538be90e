import type { NatsConnection } from 'nats';
import { fatal, resource, type Resource } from '../../api/index.js';
import { TopologyError } from '../../toolkit.js';
import { accessOf, inheritedTarget, type NatsAccess, type NatsTarget } from '../../transport/nats/access.js';
import { withContext } from '../../transport/nats/context.js';
import { checkDomain } from '../../transport/nats/domain.js';
import { jetStreamSubject, TaskConnection } from '../../transport/nats/task-connection.js';

export interface ServerOptions {
  /** URLs, in a list or parted by commas. The cluster's own servers by default. */
  readonly servers?: string | readonly string[] | undefined;
  /** Credentials and TLS files for `servers`. The cluster's are never sent there. */
  readonly access?: Omit<NatsAccess, 'domain'> | undefined;
  /** The JetStream domain of the stream or bucket. By default the cluster's, or with `servers`, their own. */
  readonly domain?: string | undefined;
}

export type Nats = Pick<TaskConnection, 'current' | 'inbox'>;

const defined = new Map<string, Resource<Nats>>();

/** One connection for each worker. Equal options give the same resource. */
export function natsConnection({ servers, access, domain }: ServerOptions = {}): Resource<Nats> {
  if (servers === undefined && access) {
    throw new TopologyError('"access" is for other NATS servers than the cluster\'s: name them in "servers"');
  }
  if (domain !== undefined) checkDomain(domain);
  const key = JSON.stringify([servers, access, domain]);
  if (!defined.has(key)) {
    const name = servers === undefined && domain === undefined ? 'nats' : `nats-${defined.size + 1}`;
    const connection = resource<Nats>(name, {
      open({ log }) {
        const target = targetOf(servers, access);
        const inDomain = { ...target.access, domain: domain ?? target.access?.domain };
        return new TaskConnection({ ...target, access: inDomain }, log);
      },
      close: (nats) => (nats as TaskConnection).close(),
    });
    defined.set(key, connection);
  }
  return defined.get(key)!;
}

/** The subject of an endpoint of JetStream's API, such as `STREAM.INFO.ORDERS`. */
export function apiSubject(connection: NatsConnection, endpoint: string): string {
  return jetStreamSubject(connection, `$JS.API.${endpoint}`);
}

/** The subject to which a bucket's key is written. */
export function keySubject(connection: NatsConnection, bucket: string, key: string): string {
  return jetStreamSubject(connection, `$KV.${bucket}.${key}`);
}

function targetOf(servers: ServerOptions['servers'], access: NatsAccess = {}): NatsTarget {
  if (servers !== undefined) {
    return {
      servers: typeof servers === 'string' ? servers.split(',') : servers,
      access: accessOf(access, {}),
    };
  }
  const env = withContext({});
  if (env.NATS_URL) return inheritedTarget(env);
  throw fatal(
    'there is no NATS server to use, since "natstorm run" and tests start none: set NATS_URL, or give the connector "servers"',
  );
}
