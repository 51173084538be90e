/**
 * The folder of `natstorm run --state`:
 *
 *     store.v1/   the log of the durable transport. The number is the version of the folder's format.
 *     lock/       the socket of the process that has the folder
 *     scratch/    unpacked code and the working copy of state. Nothing there is synced, so each start empties it.
 */
import { mkdir, readdir, rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Catalog } from '../cluster/catalog.js';
import { openCluster } from '../cluster/cluster.js';
import type { TopologyRecord } from '../cluster/stores/topology-record.js';
import { abandoned } from '../cluster/transitions.js';
import { Sweeper } from '../nimbus/reconciler/sweeper.js';
import { finishesWithin } from '../platform/clock.js';
import { SystemDisk } from '../platform/disk.js';
import { messageOf } from '../values/errors.js';
import type { Platform } from '../platform/platform.js';
import { reachHolder, takeLock, type LockHolder } from '../platform/socket-lock.js';
import { entriesOf } from '../platform/folders.js';
import { DurableServer } from '../transport/durable/server.js';
import { StoreLog } from '../transport/durable/store-log.js';
import { borrowTransport } from '../transport/socket/client.js';
import { lendTransport } from '../transport/socket/server.js';
import type { Transport } from '../transport/transport.js';
import type { Connection } from './local-host.js';

/** How long a job that has ended stays for the commands under way, such as the kill that ended it. */
export const COMMANDS_GRACE_MS = 3000;
const CONNECT_ATTEMPTS = 20;
const STORE = 'store.v1';
const ANY_STORE = /^store\.v\d+$/;
/** What a new volume, or a folder that is kept in git, may hold already. */
const HARMLESS = /^(\.|lost\+found$)/;

class FolderHeld extends Error {}

export interface StateFolder {
  readonly path: string;
  readonly scratch: string;
  readonly server: DurableServer;
  /** Gives the commands that are connected a moment to see how the job has ended. */
  letCommandsFinish(): Promise<void>;
  close(): Promise<void>;
}

/** Makes the folder if need be, and locks it. Until it is closed, commands reach its stores through this process. */
export async function openStateFolder(given: string, platform: Platform): Promise<StateFolder> {
  const path = resolve(given);
  const scratch = join(path, 'scratch');
  let lendFrom!: (server: DurableServer) => void;
  const opened = new Promise<DurableServer>((resolve) => (lendFrom = resolve));
  const commands = new Set<Promise<void>>();
  const lend = (socket: Socket): void => {
    const ended = new Promise<void>((resolve) => socket.once('close', () => resolve()));
    commands.add(ended);
    void ended.then(() => commands.delete(ended));
    void opened.then((server) => socket.destroyed || lendTransport(server.connect(platform), socket));
  };
  const letCommandsFinish = async (): Promise<void> =>
    void (await finishesWithin(platform.clock, COMMANDS_GRACE_MS, Promise.all(commands)));

  const lock = await explainingFailure(path, async () => {
    if (!(await hasStore(path))) await createStore(path);
    return takeLock(join(path, 'lock'), lend);
  });
  if ('heldBy' in lock)
    throw new FolderHeld(
      `another natstorm (pid ${lock.heldBy}) is using ${path}: stop it, or give this run another --state`,
    );

  let log: StoreLog | undefined;
  const emptyScratch = (): Promise<void> => rm(scratch, { recursive: true, force: true, maxRetries: 3 });
  const close = async (): Promise<void> => {
    await log?.close();
    await emptyScratch().finally(() => lock.release());
  };
  try {
    await emptyScratch();
    log = await StoreLog.open(new SystemDisk(), join(path, STORE));
    const server = new DurableServer(log, platform.clock);
    await takeOver(server.connect(platform), path, platform);
    lendFrom(server);
    return { path, scratch, server, letCommandsFinish, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** For a command: reaches the job through the process that has the folder, or else opens the folder itself. */
export async function connectToStateFolder(given: string, platform: Platform): Promise<Connection> {
  const path = resolve(given);
  for (let attempts = 1; ; attempts++) {
    const holder = await explainingFailure(path, async () => {
      if (await hasStore(path)) return reachHolder(join(path, 'lock'));
      throw new Error(`no job has run with --state ${path}: check the path`);
    });
    try {
      return await connectThrough(holder, path, platform);
    } catch (error) {
      // Another command has just taken the folder, or the process that answered did not keep it.
      const hasChangedHands = error instanceof FolderHeld || holder?.socket.destroyed;
      if (!hasChangedHands || attempts === CONNECT_ATTEMPTS) throw error;
    }
  }
}

async function connectThrough(
  holder: LockHolder | undefined,
  path: string,
  platform: Platform,
): Promise<Connection> {
  const folder = holder ? undefined : await openStateFolder(path, platform);
  const transport = holder
    ? borrowTransport(holder.socket, `the process that had ${path}`, platform.log)
    : folder!.server.connect(platform);
  return {
    cluster: await openCluster(transport, platform),
    async close() {
      await transport.close();
      await folder?.letCommandsFinish();
      await folder?.close();
    },
  };
}

/** Clears up after the process that had the stores before, however that ended. Closes the transport. */
export async function takeOver(transport: Transport, path: string, platform: Platform): Promise<void> {
  const cluster = await openCluster(transport, platform);
  const { leases, topologies } = cluster;
  for (const id of await leases.ids()) await leases.erase(id);
  const end = (record: TopologyRecord | undefined): TopologyRecord | undefined => {
    const ended = record && abandoned(record, path);
    return isDeepStrictEqual(ended, record) ? undefined : ended;
  };
  for (const name of await topologies.names()) await topologies.change(name, end);
  // Nimbus takes ten minutes over this, which a job that runs briefly and often never gives it.
  const catalog = new Catalog(cluster);
  await catalog.refresh();
  await new Sweeper(cluster, catalog).sweepOrphans(0);
  await transport.close();
}

async function hasStore(path: string): Promise<boolean> {
  const stores = (await entriesOf(path)).filter((name) => ANY_STORE.test(name));
  const other = stores.find((name) => name !== STORE);
  if (other)
    throw new Error(`${path} holds ${other}, the format of another version of natstorm: use that version`);
  return stores.length > 0;
}

async function createStore(path: string): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true, mode: 0o700 });
  const names = await readdir(path);
  const foreign = !names.includes(STORE) && names.find((name) => !HARMLESS.test(name));
  if (foreign)
    throw new Error(
      `${path} holds other files, such as ${JSON.stringify(foreign)}: give --state a new or empty folder`,
    );
  await mkdir(join(path, STORE), { recursive: true, mode: 0o700 });
  const disk = new SystemDisk();
  await disk.sync(path);
  for (let made = path; firstMade && made.length >= firstMade.length; made = dirname(made))
    await disk.sync(dirname(made));
}

/** Says which option an error of the file system is about. */
async function explainingFailure<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    if (!(cause as NodeJS.ErrnoException).syscall) throw cause;
    throw new Error(
      `cannot use ${path} (${messageOf(cause)}): give --state a folder on a local disk that this user may write to`,
      { cause },
    );
  }
}
