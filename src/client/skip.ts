import { quote, quoteAll } from '../api/names.js';
import type { Cluster } from '../cluster/cluster.js';
import { describeReport } from '../cluster/error-report.js';
import { slotName, type WorkerAssignment } from '../cluster/topology-record.js';
import type { WorkerRequest } from '../cluster/worker-requests.js';
import { sleep } from '../platform/clock.js';
import { hasFault } from '../transport/transport.js';
import { CommandError } from './errors.js';
import { readRecord, readSubmission, readWorkerBeats } from './reading.js';
import { stuckTuples } from './topology-report.js';

const ANSWER_TIMEOUT_MS = 5000;
const ATTEMPTS = 4;
const PAUSE_MS = 500;

/** Resolves to the number of tuples that were given up on. */
export async function skipStuckTuples(cluster: Cluster, name: string, component: string): Promise<number> {
  const record = await readRecord(cluster, name);
  const { graph } = await readSubmission(cluster, record);
  const bolts = graph.components.filter(({ kind }) => kind === 'bolt').map((bolt) => bolt.name);
  if (!bolts.includes(component)) {
    throw new CommandError(`topology "${name}" has no bolt ${quote(component)}; it has ${quoteAll(bolts)}`);
  }
  if (record.outcome) return 0;

  const request = { type: 'skip', id: cluster.random.id(), component } as const;
  const hosts = record.workers.filter(({ executors }) =>
    executors.some((own) => own.component === component),
  );
  const answers = await Promise.all(hosts.map((worker) => askWorker(cluster, worker, request)));
  const skipped = answers.reduce<number>((sum, count) => sum + (count ?? 0), 0);
  const silent = hosts.filter((_, index) => answers[index] === undefined).map(slotName);
  if (silent.length > 0) {
    throw new CommandError(
      `no answer came from the worker in ${silent.join(', ')} (others skipped ${skipped}): look at "natstorm status ${name}", and try again`,
    );
  }
  if (skipped > 0) return skipped;
  const stuck = stuckTuples(record, await readWorkerBeats(cluster, record)).find(
    (call) => call.component === component && call.tuple === undefined,
  );
  if (!stuck) return 0;
  throw new CommandError(
    `nothing was skipped, as no one tuple is known to be at fault (${describeReport(stuck)}); ${stuck.waysOut}`,
  );
}

async function askWorker(
  { actors, addresses, clock }: Cluster,
  { token }: WorkerAssignment,
  request: WorkerRequest,
): Promise<number | undefined> {
  if (!token) return 0;
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    try {
      return (await actors.ask(addresses.worker(token), request, ANSWER_TIMEOUT_MS)) as number;
    } catch (error) {
      if (!hasFault(error, 'unavailable', 'no-responders')) throw error;
    }
    await sleep(clock, PAUSE_MS);
  }
  return undefined;
}
