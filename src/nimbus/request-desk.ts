import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../actors/actor-system.js';
import { TopologyError } from '../api/errors.js';
import type { Catalog } from '../cluster/catalog.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Accepted, CodeRequest, Forecast, NimbusRequest } from '../cluster/nimbus-messages.js';
import { UnreadableRecord } from '../cluster/records.js';
import type { Change } from '../cluster/topologies.js';
import type { TopologyRecord } from '../cluster/topology-record.js';
import { hasFault, TransportError } from '../transport/transport.js';
import { checkSubmission, readCode, storeSubmission, type CheckBundle, type Code } from './admission.js';
import { commanded, noSuchTopology, type Command } from './commands.js';
import { deployed, planDeployment, type Deployment, type Rollout } from './deployment.js';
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
  async serve(request: NimbusRequest): Promise<Accepted | Forecast> {
    const { type, name, id } = request;
    const key = `${type} ${name} ${id}`;
    const earlier = this.answers.get(key);
    if (earlier) return earlier;
    const answer =
      'graph' in request ? await this.deploy(request) : { name, run: await this.command(request) };
    if (!('run' in answer)) return answer;
    this.cluster.log.info({ topology: name, run: answer.run }, `accepted a request to ${type}`);
    this.answers.set(key, answer);
    if (this.answers.size > ANSWERS_KEPT) this.answers.delete(this.answers.keys().next().value!);
    return answer;
  }

  private async deploy(request: CodeRequest): Promise<Accepted | Forecast> {
    const { id, name, bundle } = request;
    checkSubmission(request);
    const object = typeof bundle === 'object' && 'object' in bundle ? bundle.object : undefined;
    if (object) this.sweeper.spare(object);
    try {
      // A large bundle takes seconds, so failures go on being mended meanwhile.
      const code = await readCode(this.cluster, request, this.checkBundle);
      const { record, plan } = await this.term.exclusively(() => this.foresee(request, code));
      if (record?.requests.includes(id)) return acceptanceOf(record, id);
      if (request.type === 'submit' && request.dryRun) return { name, action: plan!.action };
      if (plan!.action === 'none') return { name, run: record!.run, action: 'none' };
      const submission = await storeSubmission(this.cluster, { ...request, graph: plan!.graph }, code);
      return await this.term.exclusively(() => this.rollOut(request, code, plan!, submission));
    } catch (error) {
      if (!hasFault(error, 'too-large', 'full')) throw error;
      throw new Refusal(`topology "${name}" could not be stored: ${(error as Error).message}`);
    } finally {
      if (object) this.sweeper.release(object);
    }
  }

  /** There is no plan for a request that has been applied already. */
  private async foresee(
    request: CodeRequest,
    code: Code,
  ): Promise<{ record: TopologyRecord | undefined; plan: Deployment | undefined }> {
    await this.catalog.refresh();
    let plan: Deployment | undefined;
    const record = await this.apply(request, (current) => {
      plan = this.plan(current, request, code);
      // Like a refusal, doing nothing must not rest on a stale read.
      return plan.action === 'none' ? current : undefined;
    });
    return { record, plan };
  }

  private async rollOut(
    request: CodeRequest,
    code: Code,
    foreseen: Rollout,
    submission: string,
  ): Promise<Accepted> {
    const { clock, random, log } = this.cluster;
    const health = await this.overseer.mend();
    const situation = { health, ledger: this.overseer.ledger(health), moveId: random.id() };
    const previous = this.catalog.get(request.name);
    const previousObject = previous && this.catalog.submissionOf(previous)?.bundle.object;
    // Later than all others, whatever the clocks say, since the order decides who gets slots first.
    const submittedAt = Math.max(clock.now(), (this.catalog.records.at(-1)?.submittedAt ?? 0) + 1);
    const ids = { run: random.id(), submission, submittedAt, epoch: this.term.epoch };
    const record = (await this.apply(request, (current) => {
      const plan = this.plan(current, request, code);
      if (plan.action !== 'none' && isDeepStrictEqual(plan.graph, foreseen.graph))
        return deployed(current, request, plan, ids, situation);
      throw new TransportError('unavailable', `topology "${request.name}" changed while its code was stored`);
    }))!;
    if (previous && previous.run !== record.run) {
      try {
        await this.catalog.refresh();
        await this.sweeper.clearAfter(previous, previousObject);
      } catch (err) {
        log.debug({ err }, 'left what a replaced topology had stored to a later sweep');
      }
    }
    return acceptanceOf(record, request.id);
  }

  private plan(record: TopologyRecord | undefined, request: CodeRequest, { contents }: Code): Deployment {
    const known = this.catalog.get(request.name);
    if (record?.submission !== known?.submission || (!record && this.catalog.unreadable.has(request.name)))
      throw new TransportError('unavailable', `two reads of topology "${request.name}" disagree`);
    return planDeployment(record, record && this.catalog.submissionOf(record), request, contents);
  }

  private command(command: Command): Promise<string> {
    const { name } = command;
    const aimedAt = command.type === 'kill' ? command.run : undefined;
    return this.term.exclusively(async () => {
      const health = await this.overseer.mend();
      if (command.type === 'kill' && command.purge && (await this.eraseUnreadable(name)))
        return aimedAt ?? '';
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
      throw noSuchTopology(name);
    });
  }

  /** With no record its workers stop, and the sweeper finds that nothing points to what it had stored. */
  private async eraseUnreadable(name: string): Promise<boolean> {
    const { topologies, log } = this.cluster;
    try {
      await topologies.get(name);
      return false;
    } catch (error) {
      if (!(error instanceof UnreadableRecord)) throw error;
      this.term.check();
      await topologies.erase(name, error.revision);
      log.warn({ topology: name }, 'erased a record that could not be read');
      return true;
    }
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

function acceptanceOf({ name, run, deployment }: TopologyRecord, id: string): Accepted {
  return { name, run, action: deployment?.request === id ? deployment.action : 'create' };
}
