// Reads Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { hasErrorCode } from '../../src/platform/errors.js';
import { sum } from './statistics.js';

const TICKS_PER_SECOND = 100;

/** These processes and all that they have started, directly or not. */
export function withDescendants(roots: readonly number[]): number[] {
  const all = readdirSync('/proc').map(Number).filter(Boolean);
  const parents = all.map((pid) => Number(fieldsOf(read(pid, 'stat') ?? '')[1]));
  const family = [...roots];
  for (const member of family) family.push(...all.filter((_, index) => parents[index] === member));
  return family;
}

/** User and system time, of all its threads. */
export function cpuSeconds(pid: number): number {
  const stat = read(pid, 'stat');
  if (!stat) throw new Error(`process ${pid} ended while it was being measured`);
  return secondsIn(fieldsOf(stat));
}

/** The time that a JVM's compiler threads have had; 0 for any other process. */
export function compilerSeconds(pid: number): number {
  const threads = readdirSync(`/proc/${pid}/task`).map((thread) => read(pid, `task/${thread}/stat`) ?? '');
  return sum(threads.filter((stat) => /\(C\d Compiler/.test(stat)).map((stat) => secondsIn(fieldsOf(stat))));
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
function fieldsOf(stat: string): string[] {
  return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
}

function secondsIn(fields: readonly string[]): number {
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

function read(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT', 'ESRCH')) return undefined;
    throw error;
  }
}
