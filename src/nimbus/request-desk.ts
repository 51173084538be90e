import { Refusal } from '../actors/actor-system.js';
import { TopologyError } from '../api/errors.js';
import type { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Accepted, NimbusRequest, SubmitRequest } from '../cluster/nimbus-messages.js';
import type { Change } from '../cluster/topologies.js';
import type { TopologyRecord } from '../cluster/topology-record.js';
import { hasFault, TransportError } from '../transport/transport.js';
import { checkSubmission, storeSubmission, type CheckBundle } from './admission.js';
import { checkNameIsFree, commanded, submitted, type Command } from './commands.js';
import type { Overseer } from './overseer.js';
import type { Sweeper } from './sweeper.js';
import type { Term } from './term.js';

const ANSWERS_KEPT = 1000;

/** Carries out requests, one at a time. */
export class RequestDesk {
  /** Records remember their requests too; this covers a repeat that comes after its record was erased. */
  private readonly answers = new Map<string, Accepted>();

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly term: Term,
    private readonly overseer: Overseer,
    private readonly sweeper: Sweeper,
    private readonly checkBundle: CheckBundle | undefined,
  ) {}

  /** Rejects with `unavailable` when the outcome is unknown. */
  async serve(request: NimbusRequest): Promise<Accepted> {
    const { type, name, id } = request;
    const key = `${type} ${name} ${id}`;
    const earlier = this.answers.get(key);
    if (earlier) return earlier;
    const run = await (request.type === 'submit' ? this.submit(request) : this.command(request));
    this.cluster.log.info({ topology: name, run }, `accepted a request to ${type}`);
    this.answers.set(key, { name, run });
    if (this.answers.size > ANSWERS_KEPT) this.answers.delete(this.answers.keys().next().value!);
    return { name, run };
  }

  private async submit(request: SubmitRequest): Promise<string> {
    const { id, name, bundle } = request;
    checkSubmission(request);
    const existing = await this.term.exclusively(() =>
      this.apply(request, (record) => void checkNameIsFree(record)),
    );
    if (existing?.requests.includes(id)) return existing.run;

    const object = typeof bundle === 'object' && 'object' in bundle ? bundle.object : undefined;
    if (object) this.sweeper.spare(object);
    try {
      // A large bundle takes seconds, so failures go on being mended meanwhile.
      const submission = await storeSubmission(this.cluster, request, this.checkBundle);
      return await this.term.exclusively(() => this.startRun(request, submission));
    } catch (error) {
      if (!hasFault(error, 'too-large', 'full')) throw error;
      throw new Refusal(`topology "${name}" could not be stored: ${(error as Error).message}`);
    } finally {
      if (object) this.sweeper.release(object);
    }
  }

  private async startRun(request: SubmitRequest, submission: string): Promise<string> {
    const { clock, random, log } = this.cluster;
    const health = await this.overseer.mend();
    const rooms = this.overseer.ledger(health).roomsFor(request.name);
    const previous = this.catalog.get(request.name);
    const previousObject = previous && this.catalog.submissionOf(previous)?.bundle.object;
    // Later than all others, whatever the clocks say, since the order decides who gets slots first.
    const submittedAt = Math.max(clock.now(), (this.catalog.records.at(-1)?.submittedAt ?? 0) + 1);
    const run = { run: random.id(), submission, submittedAt, epoch: this.term.epoch };
    const record = (await this.apply(request, (current) => submitted(current, request, run, rooms)))!;
    if (previous && previous.run !== record.run) {
      try {
        await this.catalog.refresh();
        await this.sweeper.clearAfter(previous, previousObject);
      } catch (err) {
        log.debug({ err }, 'left what a replaced topology had stored to a later sweep');
      }
    }
    return record.run;
  }

  private command(command: Command): Promise<string> {
    const { name } = command;
    const aimedAt = command.type === 'kill' ? command.run : undefined;
    return this.term.exclusively(async () => {
      const health = await this.overseer.mend();
      const known = this.catalog.get(name);
      const record = await this.apply(command, (current) => {
        if (current?.run !== known?.run || (!current && this.catalog.unreadable.has(name))) {
          throw new TransportError('unavailable', `two reads of topology "${name}" disagree`);
        }
        if (!current || (aimedAt && aimedAt !== current.run)) return undefined;
        return commanded(current, command, this.overseer.situation(current, health));
      });
      const run = aimedAt ?? record?.run;
      if (run) return run;
      throw new Refusal(`there is no topology "${name}": see "natstorm list" for those there are`);
    });
  }

  /** Changes the record, unless this request already has. */
  private async apply({ id, name }: NimbusRequest, change: Change): Promise<TopologyRecord | undefined> {
    let refusal: Error | undefined;
    const record = await this.term.write(name, (current) => {
      refusal = undefined;
      if (current?.requests.includes(id)) return undefined;
      try {
        return change(current);
      } catch (error) {
        if (!(error instanceof Refusal || error instanceof TopologyError)) throw error;
        refusal = error;
        // Writing it back unchanged proves that the refusal does not rest on a stale read.
        return current;
      }
    });
    if (refusal) throw refusal;
    return record;
  }
}
