import type pg from 'pg';
import { TopologyError } from '../../toolkit.js';
import { resource, type Resource } from '../../api/index.js';
import { driver } from './driver.js';

export interface PostgresPoolOptions extends pg.PoolConfig {
  /** The variable, in the supervisors' environment, that holds the URL. DATABASE_URL by default. */
  readonly urlVariable?: string;
}

export type Pool = Resource<pg.Pool>;

/**
 * The forms in which values can be read whole, whatever the server's defaults. `ISO` leaves the order of day and
 * month in input as it is. An `sql_standard` interval can mean something else to another server.
 */
const OUTPUT_SETTINGS = `
  set datestyle = 'ISO';
  set extra_float_digits = 3;
  select set_config('intervalstyle', 'postgres', false) where current_setting('intervalstyle') = 'sql_standard'`;

const ignore = (): void => {};

/** A `pg.Pool` for each worker that uses it. Define it once, and share it among bolts. */
export function postgresPool(name = 'postgres', options: PostgresPoolOptions = {}): Pool {
  const { urlVariable, ...config } = options;
  return resource(name, {
    open({ log }) {
      const pool = new (driver().Pool)({
        fallback_application_name: `natstorm ${name} ${process.pid}`,
        connectionTimeoutMillis: 30_000,
        keepAlive: true,
        keepAliveInitialDelayMillis: 10_000,
        ...config,
        ...addressFor(name, options),
        Client: clientPreferring(config),
        // eslint-disable-next-line @typescript-eslint/no-misused-promises -- the pool awaits it
        async onConnect(client) {
          // A connection that breaks also emits its error, which would end the worker if nobody listened.
          client.on('error', ignore);
          // So that the server drops a statement whose client has given up. Before version 14 it cannot.
          await client.query('set client_connection_check_interval = 1000').catch(ignore);
          await client.query(OUTPUT_SETTINGS);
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

/** `pg` lets a URL win over the options beside it. This client has it the other way round. */
function clientPreferring(options: pg.PoolConfig): new () => pg.Client {
  const Client = (options.Client ?? driver().Client) as typeof pg.Client;
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  return class extends Client {
    constructor(config: pg.ClientConfig = {}) {
      // `pg` shows what it makes of a URL only on a client. This one never connects.
      const { connectionParameters: fromUrl } = new (driver().Client)(config) as unknown as {
        connectionParameters: pg.ClientConfig;
      };
      super({ ...config, ...fromUrl, password: fromUrl.password, ...given, connectionString: undefined });
    }
  };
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

export function checkPool(maker: string, pool: Pool): void {
  if (pool?.kind !== 'resource')
    throw new TopologyError(`${maker} has no pool: give it one from postgresPool()`);
}
