import { maskText } from '../api/masking.js';
import type { Cluster } from '../cluster/cluster.js';
import type { DeadLetter } from '../cluster/dead-letters.js';
import type { TopologyRecord } from '../cluster/topology-record.js';
import { statusOf } from '../cluster/topology-status.js';
import { messageOf } from '../platform/errors.js';
import { CommandError } from './errors.js';
import { follow, type WaitOptions } from './follow.js';
import { readRecord, readSubmission } from './reading.js';
import { replayRouter, type ReplayRoute } from './replay-route.js';

const LETTERS_AT_ONCE = 16;
/** The answer comes when all that follows from the letter is processed, which may take many calls. */
const ANSWER_TIMEOUT_MS = 10 * 60_000;

export interface ReplayResult {
  /** Processed, and so removed. One that was given up on again is stored as a new letter. */
  readonly replayed: number;
  /** Still in the store. */
  readonly stayed: readonly { readonly id: string; readonly component: string; readonly reason: string }[];
}

/** Gives the letters now in the store to their bolts again, oldest first. */
export async function replayDeadLetters(
  cluster: Cluster,
  name: string,
  options: WaitOptions,
): Promise<ReplayResult> {
  const record = await readRecord(cluster, name);
  const status = statusOf(record);
  if (status !== 'active') {
    const remedy = record.outcome
      ? 'submit it again'
      : status === 'inactive'
        ? 'activate it'
        : 'wait until it is';
    throw new CommandError(
      `topology "${name}" is ${status}, and only an active one takes dead letters: ${remedy}`,
    );
  }
  const route = replayRouter((await readSubmission(cluster, record)).graph);
  const watch = new GenerationWatch(cluster, record, options);
  const underWay = new Set<Promise<void>>();
  const stayed: ReplayResult['stayed'][number][] = [];
  let replayed = 0;

  const replay = async (letter: DeadLetter): Promise<void> => {
    try {
      await watch.during(() => deliver(cluster, record, letter, route(letter)));
      await cluster.deadLetters.remove(letter);
      replayed++;
    } catch (error) {
      stayed.push({ id: letter.id, component: letter.component, reason: maskText(messageOf(error)) });
    }
  };
  try {
    for await (const letter of cluster.deadLetters.read(name)) {
      if (underWay.size >= LETTERS_AT_ONCE) await Promise.race(underWay);
      options.signal?.throwIfAborted();
      const pending: Promise<void> = replay(letter).then(() => void underWay.delete(pending));
      underWay.add(pending);
    }
    await Promise.all(underWay);
    options.signal?.throwIfAborted();
  } finally {
    watch.stop();
  }
  return { replayed, stayed };
}

/** Asks once only: a repeat would process the tuple twice. */
function deliver(
  { actors, addresses }: Cluster,
  { workers }: TopologyRecord,
  { tuple }: DeadLetter,
  { task, input }: ReplayRoute,
): Promise<unknown> {
  const { token } = workers.find(({ executors }) => executors.some(({ tasks }) => tasks.includes(task)))!;
  return actors.ask(addresses.worker(token!), { type: 'replay', task, input, tuple }, ANSWER_TIMEOUT_MS);
}

/** Ends the wait for answers that will never come, because the workers asked have changed or gone. */
class GenerationWatch {
  private readonly stopping = new AbortController();
  private readonly waiting = new Set<(reason: unknown) => void>();
  private interruption: Error | undefined;

  constructor(cluster: Cluster, { name, run, generation }: TopologyRecord, options: WaitOptions) {
    const signal = AbortSignal.any([this.stopping.signal, ...(options.signal ? [options.signal] : [])]);
    const changed = follow(cluster, name, { ...options, signal }, (record) =>
      record?.run === run && record.generation === generation && !record.outcome
        ? undefined
        : "the topology's workers changed or stopped during the replay",
    );
    void changed.catch(messageOf).then((reason) => {
      this.interruption = new CommandError(reason);
      for (const reject of this.waiting) reject(this.interruption);
    });
  }

  during(work: () => Promise<unknown>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.interruption) throw this.interruption;
      const answer = work();
      this.waiting.add(reject);
      answer.finally(() => this.waiting.delete(reject)).then(resolve, reject);
    });
  }

  stop(): void {
    this.stopping.abort();
  }
}
