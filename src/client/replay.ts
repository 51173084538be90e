import { backoff } from '../actors/backoff.js';
import { maskText } from '../values/masking.js';
import type { Cluster } from '../cluster/cluster.js';
import type { DeadLetter } from '../cluster/stores/dead-letters.js';
import { commandOn, howToRestart, type TopologyRecord } from '../cluster/stores/topology-record.js';
import { statusOf } from '../cluster/phase.js';
import { sleep } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';
import { Semaphore } from '../values/semaphore.js';
import { encode } from '../transport/codec.js';
import { hasFault } from '../transport/transport.js';
import { CommandError } from './errors.js';
import { follow, type WaitOptions } from './follow.js';
import { readRecord, readSubmission } from './reading.js';
import { replayRouter, type ReplayRoute } from './replay-route.js';
import { ReplayTally } from './replay-tally.js';

/** Under checkpoints a letter's answer takes seconds, so the pace depends on how many wait together. */
const LETTERS_AT_ONCE_CHECKPOINTED = 10_000;
const LETTERS_AT_ONCE = 128;
const BYTES_AT_ONCE = 32 * 1024 * 1024;
/** The answer comes when all that follows from the letter is processed, which may take many calls. */
const ANSWER_TIMEOUT_MS = 10 * 60_000;
/** A slow bolt has first to get through the letters that were sent before. */
const TIMEOUT_PER_LETTER_AHEAD_MS = 5000;
const REMOVAL_ATTEMPTS = 20;

export interface ReplayOptions extends WaitOptions {
  /** Sends no more letters, and resolves once those that were sent are settled. */
  readonly stop?: AbortSignal | undefined;
}

export interface ReplayResult {
  /** Processed, and so removed. One that was given up on again is stored as a new letter. */
  readonly replayed: number;
  /** How many of those their bolt gave up on again. */
  readonly cameBack: number;
  /** The letters that bolts further on left meanwhile, whether of replayed tuples or of live ones. */
  readonly downstream: number;
  /** Still in the store. */
  readonly stayed: readonly { readonly id: string; readonly component: string; readonly reason: string }[];
}

/** Gives the letters now in the store to their bolts again, oldest first. */
export async function replayDeadLetters(
  cluster: Cluster,
  name: string,
  { signal, stop, onProgress }: ReplayOptions,
): Promise<ReplayResult> {
  signal?.throwIfAborted();
  // After an abort, letters that were sent are still removed once processed, or a later replay would repeat them.
  const stopped = AbortSignal.any([signal, stop].filter((one) => one !== undefined));
  const replaying = replayUntil(
    cluster,
    name,
    stopped,
    (progress) => signal?.aborted || onProgress?.(progress),
  );
  if (!signal) return replaying;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', abort);
    replaying.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

async function replayUntil(
  cluster: Cluster,
  name: string,
  stopped: AbortSignal,
  onProgress: WaitOptions['onProgress'],
): Promise<ReplayResult> {
  const record = await readRecord(cluster, name);
  if (statusOf(record) !== 'active') throw new CommandError(refusalBy(record));
  const { graph } = await readSubmission(cluster, record);
  const keys = await cluster.deadLetters.keys(name);
  const route = replayRouter(graph);
  const tally = new ReplayTally(graph);
  const watch = new GenerationWatch(cluster, record, onProgress);
  const window = new Semaphore(BYTES_AT_ONCE);
  const checkpointed = graph.guarantee === 'exactly-once';
  const leastBytes = Math.floor(
    BYTES_AT_ONCE / (checkpointed ? LETTERS_AT_ONCE_CHECKPOINTED : LETTERS_AT_ONCE),
  );
  const underWay = new Set<Promise<void>>();
  const stayed: ReplayResult['stayed'][number][] = [];

  const replay = async (letter: DeadLetter): Promise<void> => {
    const timeoutMs = ANSWER_TIMEOUT_MS + underWay.size * TIMEOUT_PER_LETTER_AHEAD_MS;
    try {
      const place = route(letter);
      await watch.during(() => deliver(cluster, record, letter, place, timeoutMs));
      await remove(cluster, letter);
      tally.add(letter);
    } catch (error) {
      stayed.push({ id: letter.id, component: letter.component, reason: maskText(messageOf(error)) });
    }
  };
  try {
    for await (const letter of cluster.deadLetters.readKeys(keys)) {
      await new Promise<void>((admitted) => {
        const work = async (): Promise<void> => {
          admitted();
          if (!stopped.aborted) await replay(letter);
        };
        const pending: Promise<void> = window
          .run(work, Math.max(leastBytes, encode(letter.tuple).length))
          .then(() => void underWay.delete(pending));
        underWay.add(pending);
      });
      if (stopped.aborted) break;
    }
  } finally {
    await Promise.all(underWay);
    watch.stop();
  }

  const old = new Set(keys);
  const added = (await cluster.deadLetters.keys(name)).filter((key) => !old.has(key));
  return { ...(await tally.compare(cluster.deadLetters.readKeys(added))), stayed };
}

/** Outlasts a short outage, since a letter that stays would be processed again by the next replay. */
async function remove({ deadLetters, clock }: Cluster, letter: DeadLetter): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await deadLetters.remove(letter);
    } catch (error) {
      if (attempt === REMOVAL_ATTEMPTS || !hasFault(error, 'unavailable'))
        throw new CommandError(`it was processed, but could not be removed: ${messageOf(error)}`);
      await sleep(clock, backoff(attempt, 100, 2000));
    }
  }
}

function refusalBy(record: TopologyRecord): string {
  const { name, outcome, wanted } = record;
  const status = statusOf(record);
  const letters = commandOn('dead-letters', record);
  // A new run may well complete before a replay reaches it, and would otherwise get these tuples twice.
  if (status === 'completed') {
    return `topology "${name}" has completed, so it has no bolts to take dead letters. A new run reads the input again, these tuples included: run "${letters} --purge", and then submit the corrected code. If the source no longer has them, first save them with "${letters} --json", and send them to it again`;
  }
  const refusal = `topology "${name}" is ${status}, and only an active one takes dead letters`;
  if (outcome || wanted === 'killed') return `${refusal}: ${howToRestart(record)}`;
  return `${refusal}: ${wanted === 'inactive' ? 'activate it' : 'wait until it is'}`;
}

/** Asks once only: without checkpoints, a repeat would process the tuple twice. */
function deliver(
  { actors, addresses }: Cluster,
  { workers }: TopologyRecord,
  { id, tuple }: DeadLetter,
  { task, input }: ReplayRoute,
  timeoutMs: number,
): Promise<unknown> {
  const { token } = workers.find(({ executors }) => executors.some(({ tasks }) => tasks.includes(task)))!;
  return actors.ask(addresses.worker(token!), { type: 'replay', letter: id, task, input, tuple }, timeoutMs);
}

/** Ends the wait for answers that will never come, because the workers asked have changed or gone. */
class GenerationWatch {
  private readonly stopping = new AbortController();
  private readonly waiting = new Set<(reason: unknown) => void>();
  private interruption: Error | undefined;

  constructor(
    cluster: Cluster,
    { name, run, generation }: TopologyRecord,
    onProgress: WaitOptions['onProgress'],
  ) {
    const { signal } = this.stopping;
    const changed = follow(cluster, name, { onProgress, signal }, (record) =>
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
