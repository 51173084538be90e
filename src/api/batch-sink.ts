import { bolt, type Bolt, type KeyedBy } from './bolt.js';
import type { Held, Output } from './output.js';
import type { CommitBatch } from './state.js';
import type { Awaitable, Task } from './task.js';
import { checkCount } from './validate.js';

const DEFAULT_BATCH_SIZE = 2000;
const MAX_BATCH_SIZE = 50_000;
const LONGEST_WAIT = '50ms';

export interface SinkBatch<Tuple> extends Omit<CommitBatch<Tuple>, 'id'> {
  /** In a checkpointed topology, the same whenever this batch is offered again. Otherwise absent. */
  readonly id?: CommitBatch<Tuple>['id'];
}

export interface BatchSinkOptions<Tuple, Self> {
  /** Without checkpoints, the most tuples in a batch. 2,000 by default. */
  readonly batchSize?: number | undefined;
  /** Refuses groupings that would split these fields' values among tasks. */
  readonly keyedBy?: KeyedBy | undefined;
  prepare(task: Task): Awaitable<Self>;
  /** Resolves once the tuples are safely stored. If it throws, it is called again with the same ones. */
  write(batch: SinkBatch<Tuple>, self: Self): Promise<unknown>;
  cleanup?(self: Self): unknown;
}

interface Gathering<Tuple, Self> {
  readonly self: Self;
  tuples: Tuple[];
  held: Held[];
}

/**
 * A sink that suits either guarantee. In a checkpointed topology `write` is its commit hook. Otherwise it
 * holds tuples until it has a batch or a tick comes, and acks them once `write` has resolved.
 */
export function batchSink<Tuple, Self>(options: BatchSinkOptions<Tuple, Self>): Bolt<Tuple, never> {
  const batchSize = checkCount('batchSize', options.batchSize ?? DEFAULT_BATCH_SIZE, MAX_BATCH_SIZE);

  async function writeHeld(out: Output, gathering: Gathering<Tuple, Self>): Promise<void> {
    const { tuples, held, self } = gathering;
    const { signal } = out;
    // Kept until the write has succeeded, since a retry may judge them differently.
    const reasons = new Map<number, string>();
    const reject = async (index: number, reason: string): Promise<void> => void reasons.set(index, reason);
    await options.write({ tuples: [...tuples], signal, reject }, self);
    // After a timeout, the batch belongs to the retry.
    signal.throwIfAborted();
    held.forEach((tuple, index) =>
      reasons.has(index) ? out.reject(reasons.get(index)!, tuple) : out.ack(tuple),
    );
    gathering.tuples = [];
    gathering.held = [];
  }

  function take(tuple: Tuple, out: Output, { tuples, held }: Gathering<Tuple, Self>): void {
    tuples.push(tuple);
    held.push(out.hold());
  }

  const writeAny = (out: Output, gathering: Gathering<Tuple, Self>): unknown =>
    gathering.tuples.length > 0 && writeHeld(out, gathering);

  const sink: Bolt<Tuple, never> = bolt({
    keyedBy: options.keyedBy,
    tickEvery: LONGEST_WAIT,
    prepare: async (task): Promise<Gathering<Tuple, Self>> => ({
      self: await options.prepare(task),
      tuples: [],
      held: [],
    }),
    // A full batch is written before the next tuple is held, so that a throw leaves nothing to undo.
    execute: (tuple: Tuple, out: Output, gathering) =>
      gathering.tuples.length < batchSize
        ? take(tuple, out, gathering)
        : writeHeld(out, gathering).then(() => take(tuple, out, gathering)),
    tick: writeAny,
    flush: writeAny,
    commit: (batch: CommitBatch<Tuple>, { self }) => options.write(batch, self),
    cleanup: ({ self }) => options.cleanup?.(self),
  });
  return Object.freeze({ ...sink, writesBatches: true });
}
