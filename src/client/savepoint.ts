/** Takes a run's checkpoint out of the cluster, and brings one in for a new run. */
import type { Cluster } from '../cluster/cluster.js';
import type { StartingPoint } from '../cluster/messages/nimbus.js';
import type { CheckpointProgress } from '../cluster/messages/worker-requests.js';
import { Checkpoints, eraseCheckpoints } from '../cluster/stores/checkpoints.js';
import { commandOn, type TopologyRecord } from '../cluster/stores/topology-record.js';
import { sleep } from '../platform/clock.js';
import { isFatal, messageOf } from '../values/errors.js';
import { nothingIfUnreachable } from '../transport/transport.js';
import { CommandError, NoSuchTopology } from './errors.js';
import { readRecord, readSubmission } from './reading.js';
import { SavepointWriter, type Savepoint, type SavepointContents } from './savepoint-file.js';

const POLL_MS = 50;
const ANSWER_MS = 2000;
const WAIT_LIMIT_MS = 120_000;
/** After this many tries in a row that copy nothing, a missing segment has been lost, and not just swept. */
const FRUITLESS_TRIES = 20;

export interface SavepointReport {
  readonly checkpoint: number;
  readonly bytes: number;
}

/** `pause` stops the flow first, once the file is known to be writable. */
export async function takeSavepoint(
  cluster: Cluster,
  name: string,
  path: string,
  { signal, pause }: { signal?: AbortSignal | undefined; pause?: (() => Promise<unknown>) | undefined },
): Promise<SavepointReport> {
  const first = await readRecord(cluster, name);
  if (!first.checkpoint)
    throw new CommandError(
      `topology "${name}" has no checkpoint to save: it keeps no state, or has yet to start`,
    );
  const writer = await SavepointWriter.create(path, cluster.random.id());
  let paused: unknown;
  try {
    paused = await pause?.().catch(async (error: unknown) => {
      // One that has ended, if only just now, cannot be paused and need not be.
      if (!(await readSame(cluster, first)).outcome) throw error;
    });
    await untilWritten(cluster, first, undefined, signal);
    const contents = await copyCheckpoint(cluster, first, writer, signal);
    // The savepoint leaves out the output that its checkpoint holds, so that must be in the sinks.
    await untilWritten(cluster, first, contents.stamp[0], signal);
    await writer.finish(contents);
    return { checkpoint: contents.stamp[0], bytes: writer.size };
  } catch (cause) {
    if (!paused || signal?.aborted || cause instanceof NoSuchTopology) throw cause;
    const remedy = `the topology stays paused, so try again or run "${commandOn('activate', first)}"`;
    throw new CommandError(`${messageOf(cause)}; ${remedy}`, { cause });
  } finally {
    await writer.close();
  }
}

export function startingPointOf(
  { stamp, at, graph, positions }: SavepointContents,
  run: string,
): StartingPoint {
  return { run, stamp, at, graph, positions };
}

/** Stores the savepoint as a checkpoint of a run that is yet to be submitted. */
export async function storeSavepoint(
  cluster: Cluster,
  savepoint: Savepoint,
  run: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  const checkpoints = new Checkpoints(cluster.checkpoints, run);
  try {
    for await (const [segment, bytes] of savepoint.segments()) {
      signal?.throwIfAborted();
      await checkpoints.putSegment(segment, (offset, length) => bytes.subarray(offset, offset + length));
    }
    await checkpoints.putManifest(savepoint.contents.stamp, savepoint.contents.manifest);
  } catch (error) {
    // Nimbus sweeps whatever this leaves.
    await eraseCheckpoints(cluster.checkpoints, run).catch(() => {});
    throw error;
  }
}

/** A segment may be swept before it is copied. It then goes on with a later checkpoint, which shares most of them. */
async function copyCheckpoint(
  cluster: Cluster,
  first: TopologyRecord,
  writer: SavepointWriter,
  signal: AbortSignal | undefined,
): Promise<SavepointContents> {
  const { name, run } = first;
  const checkpoints = new Checkpoints(cluster.checkpoints, run);
  for (let fruitless = 1; ; fruitless++) {
    const record = await readSame(cluster, first);
    const { stamp, at } = record.checkpoint!;
    if (record.fallback || record.dropping)
      throw new CommandError(
        `topology "${name}" is changing its code: take the savepoint once that has started`,
      );
    const { graph } = await readSubmission(cluster, record);
    try {
      const manifest = await checkpoints.manifest(stamp);
      if (manifest.chains.length > 0)
        throw new CommandError(
          `the checkpoint of topology "${name}" is from natstorm 0.1.0: resume it once, and take the savepoint then`,
        );
      for (const segment of manifest.segments.filter((segment) => !writer.has(segment))) {
        signal?.throwIfAborted();
        await writer.add(segment, await checkpoints.segment(segment));
        fruitless = 0;
      }
      return { name, at, stamp, graph, positions: record.positions, manifest };
    } catch (error) {
      if (!isFatal(error)) throw error;
      if (fruitless === FRUITLESS_TRIES)
        throw new CommandError(`topology "${name}" cannot be saved: ${messageOf(error)}`);
      await sleep(cluster.clock, 5 * POLL_MS);
    }
  }
}

/** Waits until the sinks have written all of that checkpoint or, with none given, of one that is taken now. */
async function untilWritten(
  cluster: Cluster,
  first: TopologyRecord,
  checkpoint: number | undefined,
  signal: AbortSignal | undefined,
): Promise<void> {
  const { actors, addresses, clock } = cluster;
  const { name } = first;
  for (
    const startedAt = clock.monotonic();
    clock.monotonic() - startedAt < WAIT_LIMIT_MS;
    await sleep(clock, POLL_MS)
  ) {
    signal?.throwIfAborted();
    const { outcome, workers, checkpoint: last } = await readSame(cluster, first);
    if (outcome && !last!.unwritten?.length) return;
    if (outcome) {
      throw new CommandError(
        `topology "${name}" ended with output that its sinks have not written, which a savepoint cannot hold: resume it, and take the savepoint then`,
      );
    }
    const coordinator = workers[0]?.token;
    const asked =
      coordinator && actors.ask(addresses.worker(coordinator), { type: 'hasten', checkpoint }, ANSWER_MS);
    const progress = (await Promise.resolve(asked).catch(nothingIfUnreachable)) as
      CheckpointProgress | undefined;
    if (!progress) continue;
    // A run that has stopped flowing takes no more checkpoints.
    checkpoint = Math.min(checkpoint ?? Infinity, progress.next);
    if (progress.written >= checkpoint) return;
  }
  throw new CommandError(
    `topology "${name}" has not written a checkpoint within ${WAIT_LIMIT_MS / 1000} s: "natstorm status ${name}" shows what it waits for`,
  );
}

async function readSame(cluster: Cluster, { name, run }: TopologyRecord): Promise<TopologyRecord> {
  const record = await readRecord(cluster, name);
  if (record.run === run && record.checkpoint) return record;
  throw new CommandError(`topology "${name}" was replaced while its savepoint was taken: take it again`);
}
