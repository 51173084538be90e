import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * The cores that this process's cgroup (version 2) and those above it allow, or Infinity.
 * `availableParallelism` ignores that on Node 20.
 */
export function cpuQuota(root = '/'): number {
  const folders = /^0::(.*)$/m.exec(textOf(join(root, 'proc/self/cgroup')))?.[1]?.split('/') ?? [];
  const quotas = folders.map((_, depth) => {
    const file = join(root, 'sys/fs/cgroup', ...folders.slice(0, depth + 1), 'cpu.max');
    const [, time, period] = /^(\d+) (\d+)/.exec(textOf(file)) ?? [];
    return time ? Number(time) / Number(period) : Infinity;
  });
  return Math.min(...quotas);
}

function textOf(file: string): string {
  return existsSync(file) ? readFileSync(file, 'utf8') : '';
}
