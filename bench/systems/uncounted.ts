import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { TaskMeter } from '../../src/worker/metrics/task-meter.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const TIMING: readonly (keyof TaskMeter)[] = [
  'beginSlice',
  'endSlice',
  'endOfAwait',
  'awaitedFor',
  'endQuickRun',
  'treeStarted',
  'treeDone',
  'timeTrees',
];
const COUNTING = /[\w.]*meter\.(?:executed|emitted)\+\+/g;

/** Metrics cannot be turned off, so this builds a copy of natstorm without them. Returns its command. */
export function buildUncounted(scratch: string): string {
  const copy = mkdtempSync(join(scratch, 'uncounted-'));
  for (const part of ['bin', 'scripts', 'src', 'package.json', 'tsconfig.json'])
    cpSync(join(ROOT, part), join(copy, part), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));

  const emptied = TIMING.map((method) => `TaskMeter.prototype.${method} = () => {};\n`);
  appendFileSync(join(copy, 'src/worker/metrics/task-meter.ts'), emptied.join(''));
  const executor = join(copy, 'src/worker/executor');
  const counters = readdirSync(executor).filter((name) => {
    const source = readFileSync(join(executor, name), 'utf8');
    writeFileSync(join(executor, name), source.replace(COUNTING, '0'));
    return source.search(COUNTING) >= 0;
  });
  if (counters.length === 0) throw new Error(`no counting was found in ${executor}: update COUNTING`);

  execFileSync(process.execPath, ['scripts/build.js'], { cwd: copy });
  return join(copy, 'bin/natstorm.js');
}
