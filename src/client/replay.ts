import { maskText } from '../api/masking.js';
import type { Cluster } from '../cluster/cluster.js';
import type { DeadLetter } from '../cluster/dead-letters.js';
import { isResumable, type TopologyRecord } from '../cluster/topology-record.js';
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
  if (statusOf(record) !== 'active') throw new CommandError(refusalBy(record));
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

function refusalBy(record: TopologyRecord): string {
  const { name, outcome, wanted } = record;
  const status = statusOf(record);
  const letters = `natstorm dead-letters ${name}`;
  // A new run may well complete before a replay reaches it, and would otherwise get these tuples twice.
  if (status === 'completed') {
    return `topology "${name}" has completed, so it has no bolts to take dead letters. A new run reads the input again, these tuples included: run "${letters} --purge", and then submit the corrected code. If the source no longer has them, first save them with "${letters} --json", and send them to it again`;
  }
  const refusal = `topology "${name}" is ${status}, and only an active one takes dead letters`;
  if (isResumable(record)) return `${refusal}: submit it with --resume`;
  if (outcome || wanted === 'killed') return `${refusal}: submit it again`;
  return `${refusal}: ${wanted === 'inactive' ? 'activate it' : 'wait until it is'}`;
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
