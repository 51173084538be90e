import { quote, quoteAll } from '../values/names.js';
import type { Cluster } from '../cluster/cluster.js';
import { describeReport } from '../values/report-line.js';
import { slotName, type WorkerAssignment } from '../cluster/stores/topology-record.js';
import type { WorkerRequest } from '../cluster/messages/worker-requests.js';
import { sleep } from '../platform/clock.js';
import { hasFault } from '../transport/transport.js';
import { readWorkerBeats } from '../cluster/worker-beats.js';
import { CommandError } from './errors.js';
import { readRecord, readSubmission } from './reading.js';
import type { StuckTuple } from './stuck-tuple.js';
import { stuckTuples } from './stuck.js';

const ANSWER_TIMEOUT_MS = 5000;
const ATTEMPTS = 4;
const PAUSE_MS = 500;

export interface SkipOptions {
  /** Those to give up on, from `status`. By default, all of the component's that `status` shows now. */
  readonly ids?: readonly string[] | undefined;
  /** Called with each one that was given up on. */
  readonly onSkipped?: ((stuck: StuckTuple) => void) | undefined;
}

/** Resolves to the number of tuples that were given up on. One that has passed since it was shown is left alone. */
export async function skipStuckTuples(
  cluster: Cluster,
  name: string,
  component: string,
  { ids, onSkipped }: SkipOptions = {},
): Promise<number> {
  const record = await readRecord(cluster, name);
  const names = (await readSubmission(cluster, record)).graph.components.map(({ name }) => name);
  if (!names.includes(component))
    throw new CommandError(
      `topology "${name}" has no component ${quote(component)}; it has ${quoteAll(names)}`,
    );

  const shown = stuckTuples(record, await readWorkerBeats(cluster, record)).filter(
    (stuck) => stuck.component === component && (!ids || ids.includes(stuck.id)),
  );
  const chosen = shown.filter(({ tuple }) => tuple !== undefined);
  if (shown[0] && chosen.length === 0) {
    throw new CommandError(
      `nothing was skipped, as no one tuple is known to be at fault (${describeReport(shown[0])}); ${shown[0].waysOut}`,
    );
  }

  const request: WorkerRequest = { type: 'skip', id: cluster.random.id(), stuck: chosen.map(({ id }) => id) };
  const hosts = record.workers.filter((slot) => chosen.some(({ worker }) => worker === slotName(slot)));
  const answers = await Promise.all(hosts.map((worker) => askWorker(cluster, worker, request)));
  const skipped = chosen.filter(({ id }) => answers.some((answer) => answer?.includes(id)));
  for (const stuck of skipped) onSkipped?.(stuck);
  const silent = hosts.filter((_, index) => answers[index] === undefined).map(slotName);
  if (silent.length === 0) return skipped.length;
  throw new CommandError(
    `no answer came from the worker in ${silent.join(', ')} (others skipped ${skipped.length}): look at "natstorm status ${name}", and try again`,
  );
}

async function askWorker(
  { actors, addresses, clock }: Cluster,
  { token }: WorkerAssignment,
  request: WorkerRequest,
): Promise<string[] | undefined> {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    try {
      return (await actors.ask(addresses.worker(token!), request, ANSWER_TIMEOUT_MS)) as string[];
    } catch (error) {
      if (!hasFault(error, 'unavailable', 'no-responders')) throw error;
    }
    await sleep(clock, PAUSE_MS);
  }
  return undefined;
}
