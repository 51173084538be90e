import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { hasErrorCode } from './errors.js';

const START_TIME_FIELD = 19;

/**
 * What tells a process from any other that had, or will have, its pid. Undefined if there is none,
 * or only a zombie. Linux is read through /proc, since small containers have no ps.
 */
export function birthmarkOf(pid: number): string | undefined {
  return process.platform === 'linux' ? birthmarkFromProc(pid) : birthmarkFromPs(pid);
}

/** A negative pid means that process group. Does nothing if the target is gone. */
export function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    // macOS answers EPERM for a group of zombies.
    if (!hasErrorCode(error, 'ESRCH', 'EPERM')) throw error;
  }
}

function birthmarkFromProc(pid: number): string | undefined {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT', 'ESRCH')) return undefined;
    throw error;
  }
  // The command's name comes before these, in brackets, and may hold anything.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (fields[0] === 'Z' || fields[0] === 'X') return undefined;
  return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()} ${fields[START_TIME_FIELD]}`;
}

function birthmarkFromPs(pid: number): string | undefined {
  const { stdout, error } = spawnSync('ps', ['-o', 'stat=', '-o', 'lstart=', '-p', String(pid)], {
    encoding: 'utf8',
    env: { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' },
  });
  if (error) throw error;
  const [state, ...started] = stdout.trim().split(/\s+/);
  return state && !state.startsWith('Z') ? started.join(' ') : undefined;
}
