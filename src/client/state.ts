import { isFatal } from '../values/errors.js';
import { quote, quoteAll } from '../values/names.js';
import type { StateKey } from '../api/state.js';
import type { Chain, CheckpointId } from '../cluster/stores/checkpoint-record.js';
import { Checkpoints } from '../cluster/stores/checkpoints.js';
import type { Cluster } from '../cluster/cluster.js';
import { sleep } from '../platform/clock.js';
import { messageOf } from '../platform/errors.js';
import { CommandError } from './errors.js';
import { readRecord, readSubmission } from './reading.js';
import { checkpointReport, type CheckpointReport } from './topology-report.js';

const ATTEMPTS = 6;
const PAUSE_MS = 250;

export interface StateEntry {
  /** The name given to `task.state`. */
  readonly state: string;
  readonly key: StateKey;
  readonly value: unknown;
  readonly taskIndex: number;
}

export interface StateReport {
  readonly checkpoint: CheckpointReport;
  readonly entries: readonly StateEntry[];
}

/** A bolt's state as of the last checkpoint. With `key`, only the entries whose keys read the same as text. */
export async function readState(
  cluster: Cluster,
  name: string,
  component: string,
  key?: StateKey,
): Promise<StateReport> {
  for (let attempts = 1; ; attempts++) {
    const record = await readRecord(cluster, name);
    const { graph } = await readSubmission(cluster, record);
    const stateful = graph.components.filter(({ stateful }) => stateful).map((bolt) => bolt.name);
    if (!stateful.includes(component)) {
      const known = stateful.length > 0 ? quoteAll(stateful) : 'none';
      throw new CommandError(`topology "${name}" has no stateful bolt ${quote(component)}; it has ${known}`);
    }
    if (!record.checkpoint)
      throw new CommandError(`topology "${name}" has no checkpoint: it has not started`);

    const now = cluster.clock.now();
    const checkpoints = new Checkpoints(cluster.checkpoints, record.run);
    const wanted = (found: StateKey): boolean => key === undefined || String(found) === String(key);
    try {
      const entries = await readEntries(checkpoints, record.checkpoint.stamp, component, wanted, now);
      return { checkpoint: checkpointReport(record.checkpoint, now), entries };
    } catch (error) {
      // A later checkpoint may have swept this one.
      if (!isFatal(error)) throw error;
      if (attempts === ATTEMPTS)
        throw new CommandError(`the state of topology "${name}" cannot be read: ${messageOf(error)}`);
      await sleep(cluster.clock, PAUSE_MS);
    }
  }
}

async function readEntries(
  checkpoints: Checkpoints,
  stamp: CheckpointId,
  component: string,
  wanted: (key: StateKey) => boolean,
  now: number,
): Promise<StateEntry[]> {
  const { chains, clocks } = await checkpoints.manifest(stamp);
  // In a bolt with `time`, entries expire in event time.
  const clock = clocks.find((clock) => clock.component === component);
  const passed = clock ? (clock.watermark ?? -Infinity) : now;
  const entries: StateEntry[][] = [];
  for (const chain of chains
    .filter((chain) => chain.component === component)
    .sort((a, b) => a.index - b.index))
    entries.push(await readTask(checkpoints, chain, wanted, passed));
  return entries.flat();
}

async function readTask(
  checkpoints: Checkpoints,
  chain: Chain,
  wanted: (key: StateKey) => boolean,
  passed: number,
): Promise<StateEntry[]> {
  const stores = new Map<string, Map<unknown, StateEntry>>();
  for await (const { segment } of checkpoints.segments(chain)) {
    for (const { store: state, keys, values, expiries, deleted } of segment) {
      if (state.startsWith('__')) continue;
      const store = stores.get(state) ?? new Map<unknown, StateEntry>();
      stores.set(state, store);
      (keys as StateKey[]).forEach((key, at) => {
        if (!wanted(key) || (expiries[at] ?? Infinity) <= passed) store.delete(key);
        else store.set(key, { state, key, value: values[at], taskIndex: chain.index });
      });
      for (const key of deleted) store.delete(key);
    }
  }
  return [...stores.values()].flatMap((store) => [...store.values()]);
}
