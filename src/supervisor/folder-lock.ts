import { chmod, mkdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../actors/actor-system.js';
import { takeLock, type SocketLock } from '../platform/socket-lock.js';

const STICKY = 0o1000;

export class FolderInUse extends Refusal {}

/** Makes the folder private, and this process's alone. */
export async function lockFolder(folder: string): Promise<SocketLock> {
  await makePrivate(folder);
  const lock = await takeLock(join(folder, 'lock'), (socket) => socket.destroy());
  if (!('heldBy' in lock)) return lock;
  throw new FolderInUse(
    `another supervisor (pid ${lock.heldBy}) is using ${folder}: stop it, or give this one another --dir`,
  );
}

/** Whoever can write here can run code as this user, and the logs may hold secrets. */
async function makePrivate(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const { uid, mode } = await stat(folder);
  if (uid !== process.getuid?.() || mode & STICKY) {
    throw new Refusal(
      `${folder} is shared with, or owned by, another user: give the supervisor a --dir of its own`,
    );
  }
  await chmod(folder, 0o700);
}
