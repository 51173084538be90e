import { Refusal } from '../actors/actor-system.js';
import { MAX_WORKERS } from '../api/limits.js';
import { checkCount, validateGraph } from '../api/validate.js';
import { digestOf, MAX_BUNDLE_BYTES } from '../bundle/format.js';
import type { Cluster } from '../cluster/cluster.js';
import type { SubmitRequest } from '../cluster/nimbus-messages.js';
import { FORMAT } from '../cluster/schema.js';
import type { StoredBundle } from '../cluster/submission.js';
import { messageOf } from '../platform/errors.js';
import { encodeJson } from '../transport/codec.js';
import { checkRecordFits } from './record-size.js';
import { dealTasks } from './scheduler.js';

export const MAX_ARGS_BYTES = 256 * 1024;

/** Rejects, saying why, unless the bytes are a bundle that a worker could load. */
export type CheckBundle = (bytes: Uint8Array) => Promise<unknown>;

/** Throws for whatever is wrong with the request itself. */
export function checkSubmission({ graph, workers, args }: SubmitRequest): void {
  validateGraph(graph);
  checkCount('the number of workers', workers, MAX_WORKERS);
  const argsBytes = encodeJson(args).length;
  if (argsBytes > MAX_ARGS_BYTES) {
    throw new Refusal(
      `the args take ${argsBytes} bytes, over the limit of ${MAX_ARGS_BYTES}: ship large data as an asset`,
    );
  }
  const executors = dealTasks(
    graph,
    graph.components.map(({ name, parallelism }) => ({ component: name, executors: parallelism })),
  );
  checkRecordFits(graph, executors, Math.min(workers, executors.length));
}

/** Stores the code and the Submission, and resolves to the latter's id. The sweeper clears up after a failure. */
export async function storeSubmission(
  cluster: Cluster,
  { graph, args, folder, bundle: given }: SubmitRequest,
  checkBundle: CheckBundle | undefined,
): Promise<string> {
  const check = async (bytes: Uint8Array): Promise<void> => {
    try {
      await checkBundle?.(bytes);
    } catch (error) {
      throw new Refusal(messageOf(error));
    }
  };
  let bundle: StoredBundle;
  if (typeof given === 'string' || given instanceof Uint8Array) {
    const bytes = typeof given === 'string' ? Buffer.from(given, 'base64') : given;
    await check(bytes);
    bundle = { object: cluster.random.id(), digest: digestOf(bytes), size: bytes.length };
    await cluster.bundles.put(bundle.object, bytes);
  } else {
    bundle = given;
    await check(await fetchStored(cluster, bundle));
  }
  const id = cluster.random.id();
  await cluster.submissions.put(id, { format: FORMAT, graph, args, folder, bundle });
  return id;
}

async function fetchStored(cluster: Cluster, { object, digest, size }: StoredBundle): Promise<Uint8Array> {
  if (size > MAX_BUNDLE_BYTES) {
    throw new Refusal(
      `the bundle is ${size} bytes, over the limit of ${MAX_BUNDLE_BYTES}: leave out large assets or dependencies`,
    );
  }
  const bytes = await cluster.bundles.get(object);
  if (!bytes) throw new Refusal(`the object store has no bundle "${object}": store it before submitting`);
  if (bytes.length !== size || digestOf(bytes) !== digest) {
    throw new Refusal(
      `the stored bundle "${object}" does not have the size and digest given: store it again under a new name`,
    );
  }
  return bytes;
}
