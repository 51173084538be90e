// Reads Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { hasErrorCode } from '../../src/platform/processes.js';

const TICKS_PER_SECOND = 100;

/** These processes and all that they have started, directly or not. */
export function withDescendants(roots: readonly number[]): number[] {
  const all = readdirSync('/proc').map(Number).filter(Boolean);
  const parents = all.map((pid) => Number(statOf(pid)?.[1]));
  const family = [...roots];
  for (const member of family) family.push(...all.filter((_, index) => parents[index] === member));
  return family;
}

/** User and system time, of all its threads. */
export function cpuSeconds(pid: number): number {
  const stat = statOf(pid);
  if (!stat) throw new Error(`process ${pid} ended while it was being measured`);
  return (Number(stat[11]) + Number(stat[12])) / TICKS_PER_SECOND;
}

export function residentMb(pid: number): number {
  return megabytes(pid, 'VmRSS');
}

export function peakResidentMb(pid: number): number {
  return megabytes(pid, 'VmHWM');
}

/** 0 for a process that has ended. */
function megabytes(pid: number, field: string): number {
  const kibibytes = new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(read(pid, 'status') ?? '')?.[1];
  return (Number(kibibytes ?? 0) * 1024) / 1e6;
}

/** The fields after the command's name, which may hold spaces. */
function statOf(pid: number): string[] | undefined {
  const stat = read(pid, 'stat');
  return stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
}

function read(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT', 'ESRCH')) return undefined;
    throw error;
  }
}
