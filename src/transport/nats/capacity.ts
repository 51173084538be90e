import { StorageType, type JetStreamAccountStats, type StreamInfo } from 'nats';
import type { Usage } from '../transport.js';
import type { LastingConnection } from './connection.js';
import { accepted, askJetStream, lacksStorage, NAME_IN_USE, NO_PEERS } from './jetstream-api.js';

// How much JetStream will store. All sizes are those of one replica.

const WHAT = "measuring JetStream's storage";
const MOST_REPLICAS = 5;
/** The search for the servers' limit covers 64 kB to 1 PB, and ends within 1% of it. */
const SEARCH = { least: 2 ** 16, most: 2 ** 50, precision: 1.01 };

type Tier = Pick<JetStreamAccountStats, 'storage' | 'limits'>;

export async function accountUsage(connection: LastingConnection, replicas: number): Promise<Usage> {
  type Account = Tier & { tiers?: Record<string, Tier | undefined> };
  const account = accepted(WHAT, await askJetStream<Account>(connection, WHAT, 'INFO', undefined))!;
  const tier = account.tiers?.[`R${replicas}`];
  const { storage, limits } = tier ?? account;
  // A tier's limit is for one replica, and a plain account's for all of them together.
  const total = orUnlimited(limits.max_storage) / (tier ? 1 : replicas);
  // Older servers hold the whole account to the limit that is meant for each stream.
  const limit = Math.min(total, orUnlimited(limits.storage_max_stream_bytes));
  return { used: Math.ceil(storage / replicas), limit: Math.floor(limit) };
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
  let { least, most } = SEARCH;
  if (!(await fits(least))) return undefined;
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
