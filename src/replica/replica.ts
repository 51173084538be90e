import { Refusal } from '../actors/actor-system.js';
import { Routine } from '../actors/routine.js';
import { MAX_WORKERS } from '../values/limits.js';
import { maskText } from '../values/masking.js';
import { prepareRequest } from '../client/code-request.js';
import { askNimbus } from '../client/nimbus-request.js';
import type { Cluster } from '../cluster/cluster.js';
import type { SubmitRequest } from '../cluster/messages/nimbus.js';
import { noteAccepted, numberRelease, type Release } from '../cluster/stores/releases.js';
import type { TopologyRecord } from '../cluster/stores/topology-record.js';
import type { Cancel } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';
import { Supervisor, type SupervisorOptions } from '../supervisor/supervisor.js';
import { hasFault } from '../transport/transport.js';
import {
  acceptedRelease,
  afterAttempt,
  afterReading,
  decide,
  firstMemory,
  type Decision,
  type Memory,
} from './decisions.js';
import { identify, oneOffsOf, type ServedCode } from './release.js';

const POLL_MS = 1000;

/**
 * A supervisor with one slot, which also asks Nimbus to run the code that it was started with. It carries out
 * what `decisions.ts` decides. The process runs a Nimbus beside it.
 */
export class Replica {
  private readonly releaseId: string;
  private readonly supervisor: Supervisor;
  private readonly routine: Routine;
  private readonly leaving = new AbortController();
  private unsubscribe: Cancel = () => {};
  private release: Release | undefined;
  private memory: Memory | undefined;
  private decision: Decision = { state: 'waiting', reason: 'it has yet to read the job' };

  constructor(
    private readonly cluster: Cluster,
    private readonly code: ServedCode,
    options: Pick<SupervisorOptions, 'id' | 'host' | 'offer'>,
  ) {
    this.releaseId = identify(code);
    const serves = { topology: code.name, release: this.releaseId };
    this.supervisor = new Supervisor(cluster, { ...options, slots: 1, serves });
    this.routine = new Routine(cluster, 'look after its release', POLL_MS, () => this.pass());
  }

  /** Why it is not ready, if it is not. */
  get problem(): string | undefined {
    if (this.leaving.signal.aborted) return 'it is stopping';
    return this.decision.state === 'ready' ? undefined : this.decision.reason;
  }

  async start(): Promise<void> {
    const { bus, addresses } = this.cluster;
    await this.checkClusterIsOwn();
    await this.supervisor.start();
    this.unsubscribe = bus.subscribe(addresses.changes(this.code.name).subject, () => this.routine.nudge());
    this.routine.nudge();
  }

  /** Hands its work over. With no other replica, the job drains, and waits for one. */
  leave(): Promise<void> {
    this.stopDeploying();
    return this.supervisor.leave();
  }

  /** Stops its worker now. Cuts a `leave` short. */
  stop(): Promise<void> {
    this.stopDeploying();
    return this.supervisor.stop();
  }

  private stopDeploying(): void {
    if (this.leaving.signal.aborted) return;
    this.leaving.abort();
    this.unsubscribe();
    void this.routine.stop();
  }

  /** Other jobs' code would run here with this job's secrets, and this job's elsewhere without them. */
  private async checkClusterIsOwn(): Promise<void> {
    const { name, supervisorBeats } = this.cluster;
    const other = (await supervisorBeats.all()).find(
      ({ value }) => value.serves?.topology !== this.code.name,
    );
    if (!other) return;
    throw new Refusal(
      `cluster "${name}" has the supervisor "${other.value.id}", which is no replica of "${this.code.name}": give this job a --cluster of its own`,
    );
  }

  private async pass(): Promise<void> {
    const { clock, releases, topologies } = this.cluster;
    const { code, releaseId: id } = this;
    this.release ??= { id, number: await numberRelease(releases, code.name, id) };
    const record = (await topologies.get(code.name))?.value;
    const highestAccepted = await noteAccepted(
      releases,
      code.name,
      record && acceptedRelease(record)?.number,
    );
    this.memory = {
      ...afterReading(this.memory ?? firstMemory(record), this.release, record),
      highestAccepted,
    };
    this.announce(decide(this.release, record, this.memory, clock.monotonic()));
    if (!this.decision.deploy) return;
    const refusal = await this.deploy(this.release, record);
    this.memory = afterAttempt(this.memory, record, refusal, clock.monotonic());
    this.routine.nudge();
  }

  /** Resolves to the refusal, if there is one. Whether the code then starts shows in the record. */
  private async deploy(release: Release, record: TopologyRecord | undefined): Promise<string | undefined> {
    const { cluster } = this;
    const { signal } = this.leaving;
    const { options, ...remembered } = oneOffsOf(this.code, record && { release: acceptedRelease(record) });
    const peers = (await cluster.supervisorBeats.all()).filter(
      ({ value }) => value.serves?.release === release.id && !value.leaving,
    );
    const workers = Math.min(Math.max(1, peers.length), MAX_WORKERS);
    try {
      const request = await prepareRequest(cluster, 'submit', { ...this.code, ...options, workers, signal });
      await askNimbus(
        cluster,
        { ...(request as SubmitRequest), update: true, resize: true, release: { ...release, ...remembered } },
        signal,
      );
      return undefined;
    } catch (error) {
      if (hasFault(error, 'unavailable', 'no-responders')) throw error;
      return maskText(messageOf(error));
    }
  }

  private announce(decision: Decision): void {
    const { state, reason } = decision;
    if (reason !== this.decision.reason && !this.leaving.signal.aborted) {
      const message = `this replica is ${state === 'ready' ? 'ready' : 'not ready'}: ${reason}`;
      this.cluster.log[state === 'blocked' ? 'error' : 'info']({ topology: this.code.name }, message);
    }
    this.decision = decision;
  }
}
