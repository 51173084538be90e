import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Probe } from '../measure/probe.js';
import { until } from '../measure/until.js';
import type { Figures } from '../row.js';
import { natstorm, type RunningOnNatstorm } from '../systems/natstorm.js';
import { keyOf } from '../topologies/keys.js';
import { checkCounts } from './plain-loop.js';

export interface KeysShape {
  readonly keys: number;
  readonly tasks: number;
  /** Changes a second, once every key is there. */
  readonly rate: number;
}

/** Calls `watch` once the state is full. Whatever that does, each key's tally must be exact at the end. */
export function withKeys(
  scratch: string,
  { keys, tasks, rate }: KeysShape,
  watch: (running: RunningOnNatstorm, probe: Probe) => Promise<Figures>,
): Promise<Figures> {
  const probe = new Probe(scratch, rate);
  const args = { folder: probe.folder, keys: String(keys), tasks: String(tasks) };
  return natstorm.run({ topology: 'keys', workers: 2, args }, async (running) => {
    // Two more seconds, so that the checkpoints of the filling are over.
    await until('the state to fill', () => probe.count('tally') >= keys + 2 * rate);
    const figures = await watch(running, probe);
    probe.order({ stop: true });
    await running.client.wait(running.name);

    const read = (file: string): unknown => JSON.parse(readFileSync(join(probe.folder, file), 'utf8'));
    const emitted = read('emitted') as number;
    const found = Array.from(
      { length: tasks },
      (_, task) => read(`tally-${task}.json`) as [string, number][],
    );
    const expected = Array.from(
      { length: keys },
      (_, key) => [keyOf(key), Math.ceil((emitted - key) / keys)] as const,
    );
    checkCounts(found.flat(), new Map(expected));
    return figures;
  });
}
