import { StorageType, type JetStreamAccountStats, type StreamInfo } from 'nats';
import type { Usage } from '../transport.js';
import type { LastingConnection } from './connection.js';
import { accepted, askJetStream, lacksStorage, NAME_IN_USE, NO_PEERS } from './jetstream-api.js';
import { isAtLeast } from './server-fitness.js';

// How much JetStream will store. All sizes are those of one replica.

const WHAT = "measuring JetStream's storage";
const MOST_REPLICAS = 5;
/** The search for the servers' limit covers 64 kB to 1 PB, and ends within 1% of it. */
const SEARCH = { least: 2 ** 16, most: 2 ** 50, precision: 1.01 };

/** Before this version, a server holds the whole account to the limit that is meant for each stream. */
const LIMITS_EACH_STREAM = '2.12.5';

export interface AccountUsage extends Usage {
  /** The largest max_bytes that a stream may have. */
  readonly streamLimit: number;
}

type Tier = Pick<JetStreamAccountStats, 'storage' | 'limits'>;

export async function accountUsage(connection: LastingConnection, replicas: number): Promise<AccountUsage> {
  type Account = Tier & { tiers?: Record<string, Tier | undefined> };
  const account = accepted(WHAT, await askJetStream<Account>(connection, WHAT, 'INFO', undefined))!;
  const tier = account.tiers?.[`R${replicas}`];
  const { storage, limits } = tier ?? account;
  const streamLimit = orUnlimited(limits.storage_max_stream_bytes);
  const limitsEachStream = isAtLeast(connection.serverVersion ?? '', LIMITS_EACH_STREAM);
  const total = Math.min(orUnlimited(limits.max_storage), limitsEachStream ? Infinity : streamLimit);
  // A tier's limit is for one replica, and a plain account's for all of them together.
  const limit = Math.floor(total / (tier ? 1 : replicas));
  return { used: Math.ceil(storage / replicas), limit, streamLimit };
}

/** JetStream writes "no limit" as -1 or 0. */
export function orUnlimited(bytes: number): number {
  return bytes > 0 ? bytes : Infinity;
}

/**
 * A server tells its max_file_store only to the system account. But it refuses a stream whose max_bytes
 * it has no room for, before it looks at the rest of the request. So this asks for streams that cannot be made,
 * and searches for the size at which the reason changes. `existing` is any stream of the account.
 */
export async function serverLimit(
  connection: LastingConnection,
  existing: StreamInfo,
): Promise<number | undefined> {
  const { name, num_replicas: replicas } = existing.config;
  const clustered = existing.cluster?.name !== undefined;
  const account = await accountUsage(connection, replicas);
  // The account's own limit would answer first, as it counts all five replicas.
  if (clustered && account.limit < Infinity) return undefined;
  const impossible = clustered
    ? { name: `${name}-probe`, num_replicas: MOST_REPLICAS }
    : { name, description: 'differs from the stream that has this name' };

  const fits = async (bytes: number): Promise<boolean> => {
    const config = { ...impossible, storage: StorageType.File, max_bytes: bytes };
    const { error } = await askJetStream(connection, WHAT, `STREAM.CREATE.${config.name}`, config);
    // A cluster of five servers can make it.
    if (clustered && (!error || error.err_code === NAME_IN_USE))
      await askJetStream(connection, WHAT, `STREAM.DELETE.${config.name}`, undefined);
    return !error || (!lacksStorage(error) && [NAME_IN_USE, NO_PEERS].includes(error.err_code ?? 0));
  };
  let least = SEARCH.least;
  // Past the account's limit for one stream, the server says nothing of its own.
  let most = Math.min(SEARCH.most, account.streamLimit);
  if (!(await fits(least)) || (await fits(most))) return undefined;
  while (most > least * SEARCH.precision) {
    const middle = Math.round(Math.sqrt(least * most));
    if (await fits(middle)) least = middle;
    else most = middle;
  }
  // A server takes off what streams have reserved. A cluster takes off what they hold, if that is more.
  const reserved = await reservedBytes(connection);
  return least + (clustered ? Math.max(reserved, account.used) : reserved);
}

async function reservedBytes(connection: LastingConnection): Promise<number> {
  type Page = { total: number; streams: StreamInfo[] | null };
  let reserved = 0;
  for (let offset = 0; ;) {
    const page = accepted(WHAT, await askJetStream<Page>(connection, WHAT, 'STREAM.LIST', { offset }))!;
    const streams = page.streams ?? [];
    for (const { config } of streams)
      if (config.storage === StorageType.File) reserved += Math.max(0, config.max_bytes);
    offset += streams.length;
    if (streams.length === 0 || offset >= page.total) return reserved;
  }
}
