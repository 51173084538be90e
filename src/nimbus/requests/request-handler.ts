import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../actors/actor-system.js';
import { TopologyError } from '../../api/errors.js';
import type { Catalog } from '../../cluster/catalog.js';
import type { Cluster } from '../../cluster/cluster.js';
import type {
  Accepted,
  Action,
  CodeRequest,
  Forecast,
  NimbusRequest,
} from '../../cluster/nimbus-messages.js';
import { receiptFor, withReceipt, type Receipt } from '../../cluster/receipts.js';
import { UnreadableRecord } from '../../cluster/records.js';
import type { TopologyRecord } from '../../cluster/topology-record.js';
import { hasFault, TransportError } from '../../transport/transport.js';
import { checkSubmission, readCode, storeSubmission, type CheckBundle, type Code } from './admission.js';
import { commanded, noSuchTopology, type Command } from './commands.js';
import { deployed, planDeployment, type Deployment, type Rollout } from './deployment.js';
import type { Overseer } from '../reconciler/reconciler.js';
import type { Sweeper } from '../reconciler/sweeper.js';
import type { Term } from '../leadership/term.js';

/** Carries out requests, one at a time. */
export class RequestDesk {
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
    const { type, name } = request;
    const answer = 'graph' in request ? await this.deploy(request) : await this.command(request);
    if (!('run' in answer)) return answer;
    const { id: _id, ...accepted } = answer;
    this.cluster.log.info({ topology: name, run: answer.run }, `accepted a request to ${type}`);
    return { name, ...accepted };
  }

  private async deploy(request: CodeRequest): Promise<Receipt | Forecast> {
    const { id, name, bundle } = request;
    // A repeat need not wait for its code to be checked again, and its stored bundle may be gone.
    const earlier = receiptFor(id, (await this.cluster.topologies.read(name))?.value.receipts);
    if (earlier) return earlier;
    checkSubmission(request);
    const object = typeof bundle === 'object' && 'object' in bundle ? bundle.object : undefined;
    if (object) this.sweeper.spare(object);
    try {
      // A large bundle takes seconds, so failures go on being mended meanwhile.
      const code = await readCode(this.cluster, request, this.checkBundle);
      const { receipt, plan } = await this.term.exclusively(() => this.foresee(request, code));
      if (receipt) return receipt;
      if (plan!.action === 'none' || isDryRun(request)) return { name, action: plan!.action };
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
  ): Promise<{ receipt: Receipt | undefined; plan: Deployment | undefined }> {
    await this.catalog.refresh();
    let plan: Deployment | undefined;
    const receipt = await this.apply(request, 'none', (current) => {
      plan = this.plan(current, request, code);
      // Like a refusal, doing nothing must not rest on a stale read.
      return plan.action === 'none' ? current : undefined;
    });
    return { receipt, plan };
  }

  private async rollOut(
    request: CodeRequest,
    code: Code,
    foreseen: Rollout,
    submission: string,
  ): Promise<Receipt> {
    const { clock, random, log } = this.cluster;
    const health = await this.overseer.mend();
    const situation = { health, ledger: this.overseer.ledger(health), moveId: random.id() };
    const previous = this.catalog.get(request.name);
    const previousObject = previous && this.catalog.submissionOf(previous)?.bundle.object;
    // Later than all others, whatever the clocks say, since the order decides who gets slots first.
    const submittedAt = Math.max(clock.now(), (this.catalog.records.at(-1)?.submittedAt ?? 0) + 1);
    const ids = { run: random.id(), submission, submittedAt, epoch: this.term.epoch };
    const receipt = (await this.apply(request, foreseen.action, (current) => {
      const plan = this.plan(current, request, code);
      if (plan.action === foreseen.action && isDeepStrictEqual(plan.graph, foreseen.graph))
        return deployed(current, request, plan, ids, situation);
      throw new TransportError('unavailable', `topology "${request.name}" changed while its code was stored`);
    }))!;
    if (previous && previous.run !== this.catalog.get(request.name)?.run) {
      try {
        await this.catalog.refresh();
        await this.sweeper.clearAfter(previous, previousObject);
      } catch (err) {
        log.debug({ err }, 'left what a replaced topology had stored to a later sweep');
      }
    }
    return receipt;
  }

  private plan(record: TopologyRecord | undefined, request: CodeRequest, { contents }: Code): Deployment {
    const known = this.catalog.get(request.name);
    if (record?.submission !== known?.submission || (!record && this.catalog.unreadable.has(request.name)))
      throw new TransportError('unavailable', `two reads of topology "${request.name}" disagree`);
    return planDeployment(record, record && this.catalog.submissionOf(record), request, contents);
  }

  private command(command: Command): Promise<Receipt> {
    const { id, name } = command;
    const aimedAt = command.type === 'kill' ? command.run : undefined;
    return this.term.exclusively(async () => {
      const health = await this.overseer.mend();
      if (command.type === 'kill' && command.purge)
        await this.eraseUnreadable(name, { id, run: aimedAt ?? '' });
      const known = this.catalog.get(name);
      const receipt = await this.apply(command, undefined, (current) => {
        if (current?.run !== known?.run || (!current && this.catalog.unreadable.has(name))) {
          throw new TransportError('unavailable', `two reads of topology "${name}" disagree`);
        }
        if (!current || (aimedAt && aimedAt !== current.run)) return undefined;
        return commanded(current, command, this.overseer.situation(current, health));
      });
      if (receipt) return receipt;
      if (aimedAt) return { id, run: aimedAt };
      throw noSuchTopology(name);
    });
  }

  /** With no record its workers stop, and the sweeper finds that nothing points to what it had stored. */
  private async eraseUnreadable(name: string, receipt: Receipt): Promise<void> {
    const { topologies, log } = this.cluster;
    try {
      await topologies.get(name);
    } catch (error) {
      if (!(error instanceof UnreadableRecord)) throw error;
      await this.term.bury({ name, epoch: this.term.epoch, receipts: [receipt] }, error.revision);
      log.warn({ topology: name }, 'erased a record that could not be read');
    }
  }

  /** Changes the record, unless this request already has. There is a receipt once it has. */
  private async apply(
    request: NimbusRequest,
    action: Action | undefined,
    change: (record: TopologyRecord | undefined) => TopologyRecord | undefined,
  ): Promise<Receipt | undefined> {
    const { id, name } = request;
    let refusal: Error | undefined;
    let receipt: Receipt | undefined;
    await this.term.write(name, (current, stored) => {
      refusal = undefined;
      receipt = receiptFor(id, stored?.receipts);
      if (receipt) return undefined;
      try {
        const changed = change(current);
        if (!changed || isDryRun(request)) return changed;
        receipt = { id, run: changed.run, ...(action && { action }) };
        return { ...changed, receipts: withReceipt(stored?.receipts ?? [], receipt) };
      } catch (error) {
        if (!(error instanceof Refusal || error instanceof TopologyError)) throw error;
        refusal = error;
        // Writing it back unchanged proves that the refusal does not rest on a stale read.
        return current;
      }
    });
    if (refusal) throw refusal;
    return receipt;
  }
}

function isDryRun(request: NimbusRequest): boolean {
  return request.type === 'submit' && request.dryRun === true;
}
