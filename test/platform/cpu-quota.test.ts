import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { cpuQuota } from '../../src/platform/cpu-quota.js';

const UNIT = '/system.slice/natstorm-supervisor.service';

test.each([
  ["a systemd unit's", UNIT, { '/system.slice': 'max 100000', [UNIT]: '150000 100000' }, 1.5],
  ["a tighter slice's", UNIT, { '/system.slice': '25000 50000', [UNIT]: '400000 100000' }, 0.5],
  ["a container's", '/', { '/': '200000 100000' }, 2],
  ['none where no cgroup has one', UNIT, { [UNIT]: 'max 100000' }, Infinity],
  ['none without cgroups', undefined, {}, Infinity],
])('the CPU quota is %s', (_, cgroup, limits, cores) => {
  const root = mkdtempSync(join(tmpdir(), 'natstorm-cgroup-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const write = (file: string, line: string) => {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), `${line}\n`);
  };
  if (cgroup) write('proc/self/cgroup', `0::${cgroup}`);
  for (const [folder, limit] of Object.entries(limits)) write(`sys/fs/cgroup${folder}/cpu.max`, limit);
  expect(cpuQuota(root)).toBe(cores);
});
