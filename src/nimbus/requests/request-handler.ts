import { Refusal, type Reply } from '../../actors/actor-system.js';
import { messageOf, TopologyError } from '../../values/errors.js';
import type { Catalog } from '../../cluster/catalog.js';
import type { Cluster } from '../../cluster/cluster.js';
import type { NimbusRequest } from '../../cluster/messages/nimbus.js';
import type { Receipt } from '../../cluster/stores/receipts.js';
import { UnreadableRecord } from '../../cluster/stores/records.js';
import { hasFault, TransportError } from '../../transport/transport.js';
import type { Term } from '../leadership/term.js';
import type { Reconciler } from '../reconciler/reconciler.js';
import { applyOnce } from './apply-once.js';
import { applyCommand, noSuchTopology, type Command } from './commands.js';
import type { Deployer, DeploymentResult, DeploymentStep } from './deployer.js';

export const MAX_WAITING_REQUESTS = 256;

interface PendingRequest {
  readonly request: NimbusRequest;
  readonly reply: Reply;
}

/** Carries out requests in the order of their arrival, and answers them. */
export class RequestHandler {
  /** A submit or an update stays current over several messages, and later requests wait for its end. */
  private current: PendingRequest | undefined;
  private readonly waiting: PendingRequest[] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly catalog: Catalog,
    private readonly term: Term,
    private readonly reconciler: Reconciler,
    private readonly deployer: Deployer,
  ) {}

  async onRequest(request: NimbusRequest, reply: Reply): Promise<void> {
    if (this.waiting.length >= MAX_WAITING_REQUESTS)
      return reply({
        ok: false,
        error: `${MAX_WAITING_REQUESTS} requests are waiting for Nimbus: try again later`,
      });
    this.waiting.push({ request, reply });
    await this.serveWaiting();
  }

  async onDeploymentStep(step: DeploymentStep): Promise<void> {
    await this.answerCurrent(this.deployer.onStep(step));
    await this.serveWaiting();
  }

  private async serveWaiting(): Promise<void> {
    while (!this.current && this.term.holds && (this.current = this.waiting.shift())) {
      const { request } = this.current;
      await this.answerCurrent('graph' in request ? this.deployer.begin(request) : this.command(request));
    }
  }

  /** Answers the current request, unless `work` leaves it to a later step. */
  private async answerCurrent(work: Promise<DeploymentResult>): Promise<void> {
    const { request, reply } = this.current!;
    const { type, name } = request;
    try {
      const result = await work;
      if (!result) return;
      if ('run' in result) {
        const { id: _id, ...accepted } = result;
        this.cluster.log.info({ topology: name, run: result.run }, `accepted a request to ${type}`);
        reply({ ok: true, result: { name, ...accepted } });
      } else reply({ ok: true, result });
    } catch (error) {
      this.answerFailure(this.current!, error);
    }
    this.current = undefined;
  }

  private answerFailure({ request: { type, name }, reply }: PendingRequest, err: unknown): void {
    const { log } = this.cluster;
    // The request may have taken effect, so neither yes nor no would be true. The client will repeat it.
    if (hasFault(err, 'unavailable', 'no-responders'))
      return log.debug({ err, topology: name }, `left a request to ${type} open`);
    if (!(err instanceof Refusal || err instanceof TopologyError || err instanceof UnreadableRecord))
      log.error({ err, topology: name }, `failed on a request to ${type}`);
    reply({ ok: false, error: messageOf(err) });
  }

  private async command(command: Command): Promise<Receipt> {
    const { id, name } = command;
    const targetRun = command.type === 'kill' ? command.run : undefined;
    const health = await this.reconciler.reconcile();
    if (command.type === 'kill' && command.purge)
      await this.eraseUnreadable(name, { id, run: targetRun ?? '' });
    const known = this.catalog.get(name);
    const receipt = await applyOnce(this.term, command, undefined, (current) => {
      if (current?.run !== known?.run || (!current && this.catalog.unreadable.has(name))) {
        throw new TransportError('unavailable', `two reads of topology "${name}" disagree`);
      }
      if (!current || (targetRun && targetRun !== current.run)) return undefined;
      return applyCommand(current, command, this.reconciler.context(current, health));
    });
    if (receipt) return receipt;
    if (targetRun) return { id, run: targetRun };
    throw noSuchTopology(name);
  }

  /** Purges a topology whose record cannot be read. Its workers then stop, and the sweeper deletes the rest. */
  private async eraseUnreadable(name: string, receipt: Receipt): Promise<void> {
    const { topologies, log } = this.cluster;
    try {
      await topologies.get(name);
    } catch (error) {
      if (!(error instanceof UnreadableRecord)) throw error;
      await this.term.writeTombstone({ name, epoch: this.term.epoch, receipts: [receipt] }, error.revision);
      log.warn({ topology: name }, 'erased a record that could not be read');
    }
  }
}
