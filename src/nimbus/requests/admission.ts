import { Refusal } from '../../actors/actor-system.js';
import { MAX_WORKERS } from '../../values/limits.js';
import { checkCount } from '../../values/count.js';
import { validateGraph } from '../../graph/validate.js';
import { contentsDigest, digestOf, MAX_BUNDLE_BYTES } from '../../bundle/format.js';
import type { Cluster } from '../../cluster/cluster.js';
import type { CodeRequest } from '../../cluster/messages/nimbus.js';
import { FORMAT } from '../../cluster/schema.js';
import type { StoredBundle, Submission } from '../../cluster/stores/submission.js';
import { messageOf } from '../../values/errors.js';
import { encodeJson } from '../../transport/codec.js';

const MAX_ARGS_BYTES = 256 * 1024;

/** Rejects, saying why, unless the bytes are a bundle that a worker could load. */
export type CheckBundle = (bytes: Uint8Array) => Promise<unknown>;

/** Throws for whatever is wrong with the request itself. */
export function checkSubmission(request: CodeRequest): void {
  validateGraph(request.graph);
  if (request.type === 'submit') checkCount('the number of workers', request.workers, MAX_WORKERS);
  const argsBytes = encodeJson(request.args).length;
  if (argsBytes > MAX_ARGS_BYTES) {
    throw new Refusal(
      `the args take ${argsBytes} bytes, over the limit of ${MAX_ARGS_BYTES}: ship large data as an asset`,
    );
  }
}

/** A request's bundle, checked. */
export interface Code {
  readonly bytes: Uint8Array;
  /** Set if the client has put the bundle in the object store. */
  readonly stored: StoredBundle | undefined;
  /** The digest of the unzipped bundle, which tells whether the code has changed. */
  readonly contents: string;
}

/** Without `checkBundle`, the bytes need not be a bundle, and are taken as they are. */
export async function readCode(
  cluster: Cluster,
  { bundle }: CodeRequest,
  checkBundle: CheckBundle | undefined,
): Promise<Code> {
  const given = typeof bundle === 'string' ? Buffer.from(bundle, 'base64') : bundle;
  const stored = given instanceof Uint8Array ? undefined : given;
  const bytes = given instanceof Uint8Array ? given : await fetchStored(cluster, given);
  try {
    await checkBundle?.(bytes);
  } catch (error) {
    throw new Refusal(messageOf(error));
  }
  return { bytes, stored, contents: checkBundle ? await contentsDigest(bytes) : digestOf(bytes) };
}

/** Stores the code and the Submission, and resolves to the latter's id. The sweeper clears up after a failure. */
export async function storeSubmission(
  cluster: Cluster,
  { graph, args, folder }: Pick<Submission, 'graph' | 'args' | 'folder'>,
  { bytes, stored, contents }: Code,
): Promise<string> {
  const bundle = stored ?? { object: cluster.random.id(), digest: digestOf(bytes), size: bytes.length };
  if (!stored) await cluster.bundles.put(bundle.object, bytes);
  const id = cluster.random.id();
  await cluster.submissions.put(id, { format: FORMAT, graph, args, folder, bundle, contents });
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
