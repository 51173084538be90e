import { isFatal, messageOf } from '../values/errors.js';
import { toJson } from '../values/json.js';
import { quote, quoteAll } from '../values/names.js';
import type { StateKey } from '../api/state.js';
import type { KeyLookup, LookupRequest, WorkerLookup } from '../cluster/messages/watch.js';
import { Checkpoints } from '../cluster/stores/checkpoints.js';
import type { TopologyRecord } from '../cluster/stores/topology-record.js';
import type { Cluster } from '../cluster/cluster.js';
import { entriesOf, recordTest, storesOf } from '../operators/inspection.js';
import { sleep } from '../platform/clock.js';
import { nothingIfUnreachable } from '../transport/transport.js';
import { scanCheckpoint } from './checkpoint-scan.js';
import { CommandError } from './errors.js';
import { readRecord, readSubmission } from './reading.js';
import { checkpointReport, type CheckpointReport } from './topology-report.js';

const ATTEMPTS = 6;
const PAUSE_MS = 250;
const ANSWER_MS = 2000;

type KeyPart = StateKey | Date | null;
/** A key of a store, or of a flow or a window, which may be a list. */
export type LookupKey = KeyPart | readonly KeyPart[];

export interface StateEntry {
  /** The name given to `task.state`, or `windows`. */
  readonly state: string;
  readonly key: StateKey;
  readonly value: unknown;
  readonly taskIndex: number;
}

export interface StateReport {
  readonly checkpoint: CheckpointReport;
  readonly entries: readonly StateEntry[];
}

export interface GetOptions {
  /** Which of the component's stores, if it has several. */
  readonly store?: string | undefined;
}

type Found = Pick<WorkerLookup, 'stores' | 'found'>;

/** A bolt's state as of the last checkpoint. With `key`, only the entries whose keys read the same as text. */
export async function readState(
  cluster: Cluster,
  name: string,
  component: string,
  key?: StateKey,
): Promise<StateReport> {
  const { checkpoint, entries } = await find(
    cluster,
    name,
    component,
    key === undefined ? key : readingsOf(String(key)),
  );
  return { checkpoint, entries };
}

export async function getValue(
  cluster: Cluster,
  name: string,
  component: string,
  key: LookupKey,
  { store }: GetOptions,
): Promise<unknown> {
  if (!isKey(key))
    throw new CommandError(
      `the key is ${quote(key)}: give a string, number, bigint, boolean or Date, or a list of those`,
    );
  const { stores, entries } = await find(cluster, name, component, [key]);
  if (store === undefined ? stores.length > 1 : stores.length > 0 && !stores.includes(store))
    throw new CommandError(
      `"${component}" has the stores ${quoteAll(stores)}: name one of them with { store }`,
    );
  const found = entries.filter(({ state }) => state === (store ?? state));
  if (found.length <= 1) return found[0]?.value;
  throw new CommandError(
    `${found.length} tasks of "${component}" have the key ${toJson(key)}: see each with "state", or group its input by that key`,
  );
}

async function find(
  cluster: Cluster,
  name: string,
  component: string,
  keys: readonly unknown[] | undefined,
): Promise<StateReport & Pick<Found, 'stores'>> {
  for (let attempts = 1; ; attempts++) {
    const record = await readRecord(cluster, name);
    try {
      const asked = keys && (await askOwners(cluster, record, component, keys));
      const { stores, found } = asked ?? (await readCheckpoint(cluster, record, component, keys));
      const entries = found.flatMap(({ taskIndex, entries }) =>
        entries.map((entry) => ({ ...entry, taskIndex })),
      );
      return { checkpoint: checkpointReport(record.checkpoint!, cluster.clock.now()), stores, entries };
    } catch (error) {
      // A later checkpoint may have swept this one.
      if (!isFatal(error)) throw error;
      if (attempts === ATTEMPTS)
        throw new CommandError(`the state of topology "${name}" cannot be read: ${messageOf(error)}`);
      await sleep(cluster.clock, PAUSE_MS);
    }
  }
}

/** A key of state need not be the key of the grouping, so every task is asked. Undefined unless all answer. */
async function askOwners(
  { actors, addresses }: Cluster,
  { workers, generation, checkpoint, outcome }: TopologyRecord,
  component: string,
  keys: readonly unknown[],
): Promise<Found | undefined> {
  if (!checkpoint || outcome) return undefined;
  const request: LookupRequest = {
    type: 'lookup',
    component,
    keys: [...keys],
    generation,
    checkpoint: checkpoint.stamp[0],
  };
  const asked = workers.flatMap(({ token, executors }) => {
    const own = executors.flatMap((executor) => (executor.component === component ? executor.tasks : []));
    if (own.length === 0) return [];
    const answer =
      token && actors.ask(addresses.watch(token), request, ANSWER_MS).catch(nothingIfUnreachable);
    return Promise.resolve(answer as Promise<WorkerLookup | undefined> | undefined).then((lookup) =>
      lookup?.tasks === own.length ? lookup : undefined,
    );
  });
  const answers = await Promise.all(asked);
  if (answers.length === 0 || !answers.every((answer) => answer !== undefined)) return undefined;
  return joined(
    answers.flatMap(({ stores }) => stores),
    answers.flatMap(({ found }) => found),
  );
}

async function readCheckpoint(
  cluster: Cluster,
  record: TopologyRecord,
  component: string,
  keys: readonly unknown[] | undefined,
): Promise<Found> {
  const { name, run, checkpoint } = record;
  const { graph } = await readSubmission(cluster, record);
  const stateful = graph.components.filter(({ stateful }) => stateful).map((bolt) => bolt.name);
  if (!stateful.includes(component)) {
    const known = stateful.length > 0 ? quoteAll(stateful) : 'none';
    throw new CommandError(`topology "${name}" has no stateful bolt ${quote(component)}; it has ${known}`);
  }
  if (!checkpoint) throw new CommandError(`topology "${name}" has no checkpoint: it has not started`);

  const checkpoints = new Checkpoints(cluster.checkpoints, run);
  const manifest = await checkpoints.manifest(checkpoint.stamp);
  // In a bolt with `time`, entries expire in event time.
  const clock = manifest.clocks.find((clock) => clock.component === component);
  const passed = clock ? (clock.watermark ?? -Infinity) : cluster.clock.now();
  const tasks = await scanCheckpoint(
    checkpoints,
    manifest,
    component,
    passed,
    keys ? recordTest(keys) : () => true,
  );
  const found = Array.from(tasks, ([taskIndex, state]) => ({
    taskIndex,
    stores: storesOf(state),
    entries: entriesOf(state, keys),
  }));
  return joined(
    found.flatMap(({ stores }) => stores),
    found,
  );
}

function joined(stores: readonly string[], found: readonly KeyLookup[]): Found {
  return { stores: [...new Set(stores)], found: found.toSorted((a, b) => a.taskIndex - b.taskIndex) };
}

/** The keys that are shown as this text. */
function readingsOf(text: string): unknown[] {
  const readings: unknown[] = [text];
  if (String(Number(text)) === text) readings.push(Number(text));
  if (/^(0|-?[1-9]\d*)$/.test(text)) readings.push(BigInt(text));
  if (new Date(text).toJSON() === text) readings.push(new Date(text));
  try {
    if (/^(true$|false$|null$|\[)/.test(text)) readings.push(JSON.parse(text));
  } catch {
    // It only starts like a list.
  }
  return readings.filter(isKey);
}

function isKey(key: unknown): boolean {
  const isPart = (part: unknown): boolean =>
    part === null || part instanceof Date || ['string', 'number', 'bigint', 'boolean'].includes(typeof part);
  return Array.isArray(key) ? key.every(isPart) : isPart(key);
}
