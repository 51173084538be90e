import { Refusal } from '../actors/actor-system.js';
import { Client } from '../client/client.js';
import { CommandError, NoSuchTopology } from '../client/errors.js';
import { afterKill } from '../client/kill.js';
import type { WaitOptions } from '../client/follow.js';
import { submitRequest, type SubmitMode, type TopologyBundle } from '../client/submit-request.js';
import type { Cluster } from '../cluster/cluster.js';
import { isResumable, type TopologyRecord } from '../cluster/stores/topology-record.js';
import { reopened } from '../cluster/transitions.js';
import { readCode, type CheckBundle } from '../nimbus/requests/admission.js';
import { isUnchanged } from '../nimbus/requests/deployment.js';

/** What is not drained by then is replayed at the next start, so there is no need to wait as long as `kill` does. */
const DRAIN_LIMIT_MS = 20_000;

/** What a start came to. A run is `repeated` if the one before it had completed with other code or args. */
export type Start =
  | { readonly kind: 'created' | 'repeated' | 'completed' }
  | { readonly kind: 'recovered' | 'updated'; readonly checkpoint: number | undefined };

/** Starts and stops the one topology of a state folder, on a local cluster that has just taken the folder over. */
export class DurableJob {
  private readonly client: Client;

  constructor(
    private readonly cluster: Cluster,
    private readonly stateFolder: string,
    private readonly bundle: TopologyBundle & SubmitMode,
    private readonly checkBundle?: CheckBundle,
  ) {
    this.client = new Client(cluster);
  }

  /** Goes on with what the folder holds. Changed code is a resume, so if it is refused or fails, no other code runs. */
  async start(options: WaitOptions = {}): Promise<Start> {
    const { cluster, bundle, stateFolder } = this;
    const { name, from } = bundle;
    const isFresh = bundle.start === 'fresh';
    const other = (await this.client.list()).find((topology) => topology.name !== name);
    if (other)
      throw new CommandError(
        `${stateFolder} belongs to topology "${other.name}": give "${name}" a --state of its own`,
      );
    const before = isFresh ? undefined : (await cluster.topologies.get(name))?.value;
    const hadCompleted = before?.outcome?.kind === 'completed';
    if (before && from !== undefined && (hadCompleted || isResumable(before)))
      throw new CommandError(
        `${stateFolder} already holds a run of "${name}": leave out --from to go on with it, or add --fresh to discard it for the savepoint`,
      );

    const checkpoint = before?.checkpoint?.stamp[0];
    if (before && isResumable(before) && (await this.hasSameCode(before))) {
      await cluster.topologies.change(name, (record) => (record?.outcome ? reopened(record) : undefined));
      return { kind: 'recovered', checkpoint };
    }
    const { action } = await this.client.submitBundle({ ...bundle, update: !isFresh, ...options });
    if (action === 'resume') return { kind: 'updated', checkpoint };
    if (action === 'none') return { kind: 'completed' };
    await cluster.topologies.change(name, (record) => record && { ...record, stateFolder });
    return { kind: hadCompleted ? 'repeated' : 'created' };
  }

  /**
   * Drains, and stores how far it came. It is no kill, which would erase a run that completes just then.
   * Resolves to false if it gave up, as it does at once when a call is stuck or the disk is full.
   */
  async drain(): Promise<boolean> {
    const givingUp = new AbortController();
    const cancel = this.cluster.clock.after(DRAIN_LIMIT_MS, () => givingUp.abort());
    try {
      return await this.deactivate({
        signal: givingUp.signal,
        onProgress: ({ stuck }) => stuck.length > 0 && givingUp.abort(),
      });
    } catch (error) {
      if (error !== givingUp.signal.reason) throw error;
      return false;
    } finally {
      cancel();
    }
  }

  private async deactivate(options: WaitOptions): Promise<boolean> {
    const { name } = this.bundle;
    try {
      await this.client.deactivate(name, options);
      return true;
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof NoSuchTopology)) throw error;
      // A run that has ended, or was never started, has nothing to drain. But a full disk is a refusal too.
      const record = await afterKill(this.cluster, name, options);
      return !record || record.outcome !== undefined;
    }
  }

  private async hasSameCode({ submission }: TopologyRecord): Promise<boolean> {
    const { cluster, bundle } = this;
    if (bundle.dropState?.length) return false;
    const request = submitRequest(cluster.random.id(), bundle);
    const { contents } = await readCode(cluster, request, this.checkBundle);
    return isUnchanged((await cluster.submissions.get(submission))?.value, request, contents);
  }
}
