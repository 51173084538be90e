import { isDeepStrictEqual } from 'node:util';
import { Refusal } from '../../actors/actor-system.js';
import type { Catalog } from '../../cluster/catalog.js';
import type { Cluster } from '../../cluster/cluster.js';
import type { CodeRequest, Forecast } from '../../cluster/messages/nimbus.js';
import { receiptFor, type Receipt } from '../../cluster/stores/receipts.js';
import type { TopologyRecord } from '../../cluster/stores/topology-record.js';
import { hasFault, TransportError } from '../../transport/transport.js';
import type { Term } from '../leadership/term.js';
import type { Reconciler } from '../reconciler/reconciler.js';
import type { Sweeper } from '../reconciler/sweeper.js';
import { healthFor } from '../scheduling/health.js';
import { checkSubmission, readCode, storeSubmission, type CheckBundle, type Code } from './admission.js';
import { applyOnce, isDryRun } from './apply-once.js';
import { deployed, planDeployment, type Deployment, type Rollout } from './deployment.js';
import { checkNotServed, releaseOf } from './release-order.js';

/** The message by which a deployment's background work tells the leader that it has ended. */
export type DeploymentStep = { readonly request: CodeRequest } & (
  | { readonly type: 'code-checked'; readonly code: Code }
  | { readonly type: 'code-stored'; readonly code: Code; readonly plan: Rollout; readonly submission: string }
  | { readonly type: 'deployment-failed'; readonly error: unknown }
);

/** Undefined while the deployment goes on, and a further step will be posted. */
export type DeploymentResult = Receipt | Forecast | undefined;

/**
 * Carries out a submit or an update: checks the code, plans, stores the code, and writes the record. Checking
 * and storing a large bundle take seconds, so they run outside the mailbox, and reconciling goes on meanwhile.
 */
export class Deployer {
  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly term: Term,
    private readonly reconciler: Reconciler,
    private readonly sweeper: Sweeper,
    private readonly checkBundle: CheckBundle | undefined,
    private readonly post: (step: DeploymentStep) => void,
  ) {}

  async begin(request: CodeRequest): Promise<DeploymentResult> {
    // A repeat need not wait for its code to be checked again, and its stored bundle may be gone.
    const earlier = receiptFor(
      request.id,
      (await this.cluster.topologies.read(request.name))?.value.receipts,
    );
    if (earlier) return earlier;
    checkSubmission(request);
    const object = storedObjectOf(request);
    if (object) this.sweeper.spare(object);
    this.inBackground(request, async () => {
      const code = await readCode(this.cluster, request, this.checkBundle);
      return { type: 'code-checked', request, code };
    });
    return undefined;
  }

  async onStep(step: DeploymentStep): Promise<DeploymentResult> {
    const { request } = step;
    let goesOn = false;
    try {
      const result = await this.advance(step);
      goesOn = !result;
      return result;
    } catch (error) {
      if (!hasFault(error, 'too-large', 'full')) throw error;
      throw new Refusal(`topology "${request.name}" could not be stored: ${(error as Error).message}`);
    } finally {
      const object = storedObjectOf(request);
      if (object && !goesOn) this.sweeper.release(object);
    }
  }

  private advance(step: DeploymentStep): Promise<DeploymentResult> {
    switch (step.type) {
      case 'code-checked':
        return this.planAndStore(step.request, step.code);
      case 'code-stored':
        return this.rollOut(step.request, step.code, step.plan, step.submission);
      case 'deployment-failed':
        throw step.error;
    }
  }

  /** Plans first, so that nothing is stored for a request that is refused or changes nothing. */
  private async planAndStore(request: CodeRequest, code: Code): Promise<DeploymentResult> {
    await this.catalog.refresh();
    let deployment!: Deployment;
    const receipt = await applyOnce(this.term, request, 'none', (current) => {
      deployment = this.plan(current, request, code);
      // Writing the record back proves that doing nothing does not rest on a stale read.
      return deployment.action === 'none' ? current : undefined;
    });
    if (receipt) return receipt;
    const plan = deployment;
    if (plan.action === 'none' || isDryRun(request)) return { name: request.name, action: plan.action };
    this.inBackground(request, async () => {
      const submission = await storeSubmission(this.cluster, { ...request, graph: plan.graph }, code);
      return { type: 'code-stored', request, code, plan, submission };
    });
    return undefined;
  }

  /** Schedules the executors and writes the record, from which the supervisors start the workers. */
  private async rollOut(
    request: CodeRequest,
    code: Code,
    planned: Rollout,
    submission: string,
  ): Promise<Receipt> {
    const { clock, random, log } = this.cluster;
    const health = healthFor(releaseOf(request), await this.reconciler.reconcile());
    checkNotServed(health, request);
    const context = { health, allocations: this.reconciler.allocations(health), moveId: random.id() };
    const previous = this.catalog.get(request.name);
    const previousObject = previous && this.catalog.submissionOf(previous)?.bundle.object;
    // Later than all others, whatever the clocks say, since the order decides who gets slots first.
    const submittedAt = Math.max(clock.now(), (this.catalog.records.at(-1)?.submittedAt ?? 0) + 1);
    const ids = { run: random.id(), submission, submittedAt, epoch: this.term.epoch };
    const receipt = (await applyOnce(this.term, request, planned.action, (current) => {
      const plan = this.plan(current, request, code);
      if (plan.action === planned.action && isDeepStrictEqual(plan.graph, planned.graph))
        return deployed(current, request, plan, ids, context);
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
    const run = request.type === 'submit' ? request.from?.run : undefined;
    if (this.catalog.records.some((other) => other.run === run))
      throw new Refusal(`the run ${run} exists already: store the savepoint under a new id`);
    return planDeployment(record, record && this.catalog.submissionOf(record), request, contents);
  }

  private inBackground(request: CodeRequest, work: () => Promise<DeploymentStep>): void {
    work().then(this.post, (error: unknown) => this.post({ type: 'deployment-failed', request, error }));
  }
}

/** The name of the bundle in the object store, if the client has put it there. */
function storedObjectOf({ bundle }: CodeRequest): string | undefined {
  return typeof bundle === 'object' && 'object' in bundle ? bundle.object : undefined;
}
