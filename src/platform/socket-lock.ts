/**
 * A lock that is a listening Unix socket in a folder. The kernel ends it with its process, and it also holds between
 * containers that share the folder, where pids prove nothing. Others can reach the holder through it.
 */
import { randomBytes, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { sleep, systemClock } from './clock.js';
import { hasErrorCode } from './errors.js';

/** A holder may be just about to exit. */
const LEAST_ATTEMPTS = 4;
/** Linux allows 107 and macOS 103. Node cuts a longer path short without a word. */
const MAX_SOCKET_PATH_BYTES = 100;

export interface SocketLock {
  /** The holder that died without releasing it. */
  readonly formerPid?: number | undefined;
  release(): Promise<void>;
}

export interface LockHolder {
  /** Of its socket. */
  readonly name: string;
  /** As its own container knows it. */
  readonly pid: number;
  readonly socket: Socket;
}

/**
 * Each contender listens under a name of its own, and then looks for others. Two that start together both give way,
 * and try again under new names after a random wait. So a name that answers twice in a row is not giving way, and
 * the result is then its pid.
 */
export async function takeLock(
  folder: string,
  onConnection: (socket: Socket) => void,
): Promise<SocketLock | { readonly heldBy: number }> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  let answeredBefore: string | undefined;
  for (let attempts = 1; ; attempts++) {
    const own = `${process.pid}.${randomBytes(4).toString('hex')}`;
    const lock = await listenAt(join(folder, own), onConnection);
    const others = (await readdir(folder)).filter((name) => name !== own);
    const holder = await firstListening(folder, others);
    // A holder that has come and gone may have cleared this socket away, just before it began to listen.
    if (!holder && existsSync(join(folder, own))) {
      await Promise.all(others.map((name) => rm(join(folder, name), { force: true })));
      return { ...lock, formerPid: others[0] === undefined ? undefined : Number.parseInt(others[0]) };
    }
    holder?.socket.destroy();
    await lock.release();
    if (holder && holder.name === answeredBefore && attempts >= LEAST_ATTEMPTS) return { heldBy: holder.pid };
    answeredBefore = holder?.name;
    await sleep(systemClock, randomInt(10, 100 * attempts));
  }
}

/** Undefined if nobody holds the lock. */
export async function reachHolder(folder: string): Promise<LockHolder | undefined> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return firstListening(folder, await readdir(folder));
}

async function listenAt(path: string, onConnection: (socket: Socket) => void): Promise<SocketLock> {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    socket.on('error', () => {}).once('close', () => sockets.delete(socket));
    onConnection(socket);
  });
  await withShortPath(path, (short) => once(server.listen(short), 'listening'));
  return {
    async release() {
      server.close();
      for (const socket of sockets) socket.destroy();
      await rm(path, { force: true });
    },
  };
}

async function firstListening(folder: string, names: readonly string[]): Promise<LockHolder | undefined> {
  for (const name of names) {
    try {
      return await withShortPath(join(folder, name), async (short) => {
        const socket = connect(short);
        await once(socket, 'connect');
        return { name, pid: Number.parseInt(name), socket: socket.on('error', () => {}) };
      });
    } catch (error) {
      if (!hasErrorCode(error, 'ECONNREFUSED', 'ECONNRESET', 'ENOENT', 'ENOTSOCK')) throw error;
    }
  }
  return undefined;
}

/** A path that is too long for a socket is reached through a temporary link to its folder. */
async function withShortPath<Result>(path: string, use: (path: string) => Promise<Result>): Promise<Result> {
  const fits = (candidate: string): boolean => Buffer.byteLength(candidate) <= MAX_SOCKET_PATH_BYTES;
  if (fits(path)) return use(path);
  const temporary = await mkdtemp(join(tmpdir(), 'ns-'));
  try {
    const short = join(temporary, 'l', basename(path));
    if (!fits(short)) throw new Error(`both ${path} and TMPDIR are too long for a socket's path`);
    await symlink(resolve(dirname(path)), dirname(short));
    return await use(short);
  } finally {
    await rm(temporary, { recursive: true });
  }
}
