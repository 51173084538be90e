import pg from 'pg';
import { TopologyError } from '../../api/errors.js';
import { resource, type Resource } from '../../api/resource.js';

export interface PostgresPoolOptions extends pg.PoolConfig {
  /** The variable, in the supervisors' environment, that holds the URL. DATABASE_URL by default. */
  readonly urlVariable?: string;
}

export type Pool = Resource<pg.Pool>;

const ignore = (): void => {};

/** A `pg.Pool` for each worker that uses it. Define it once, and share it among bolts. */
export function postgresPool(name = 'postgres', options: PostgresPoolOptions = {}): Pool {
  const { urlVariable, ...config } = options;
  return resource(name, {
    open({ log }) {
      const pool = new pg.Pool({
        fallback_application_name: `natstorm ${name} ${process.pid}`,
        connectionTimeoutMillis: 30_000,
        keepAlive: true,
        keepAliveInitialDelayMillis: 10_000,
        ...config,
        ...addressFor(name, options),
        // eslint-disable-next-line @typescript-eslint/no-misused-promises -- the pool awaits it
        async onConnect(client) {
          // A connection that breaks also emits its error, which would end the worker if nobody listened.
          client.on('error', ignore);
          // So that the server drops a statement whose client has given up. Before version 14 it cannot.
          await client.query('set client_connection_check_interval = 1000').catch(ignore);
          await Promise.resolve(config.onConnect?.(client));
        },
      });
      // Only the message: the error holds the client, and so its password.
      pool.on('error', ({ message }) => log.warn(`lost an idle connection to PostgreSQL: ${message}`));
      return pool;
    },
    close: (pool) => pool.end(),
  });
}

/** Read in the worker, so that the URL is neither bundled nor stored. */
function addressFor(name: string, options: PostgresPoolOptions): pg.PoolConfig {
  const { urlVariable, connectionString, host } = options;
  if (!urlVariable && (connectionString || host)) return {};
  const variable = urlVariable ?? 'DATABASE_URL';
  const url = process.env[variable];
  if (url) return { connectionString: url };
  if (!urlVariable && process.env.PGHOST) return {};
  throw new Error(
    `the pool "${name}" has no database: set ${variable} to a URL such as postgres://USER:PASSWORD@HOST/DATABASE, in the environment of every supervisor, or of "natstorm dev" or "natstorm run"`,
  );
}

export function checkPool(owner: string, pool: Pool): void {
  if (pool?.kind !== 'resource')
    throw new TopologyError(`${owner} has no pool: give it one from postgresPool()`);
}
