import { parseDuration, type Duration } from '../api/duration.js';
import { checkName } from '../api/names.js';
import type { Cluster } from '../cluster/cluster.js';
import type { LoggedError } from '../cluster/error-report.js';
import type { NimbusRequest } from '../cluster/nimbus-messages.js';
import type { TopologyRecord } from '../cluster/topology-record.js';
import { readClusterReport, type ClusterReport } from './cluster-report.js';
import { DeadLetterCommands } from './dead-letter-commands.js';
import { checkStartable, hasReached, isSettled, survivingRun } from './effects.js';
import { follow, type WaitOptions } from './follow.js';
import { maskReport } from './masking.js';
import { askNimbus } from './nimbus-request.js';
import { hasProcesses, noSuchTopology, readRecord, readSubmission, readWorkerBeats } from './reading.js';
import { skipStuckTuples } from './skip.js';
import { bundleFile, sendableRequest, type TopologyBundle, type TopologyFile } from './submit-request.js';
import {
  notingSpareWorkers,
  summaryOf,
  topologyReport,
  type TopologyReport,
  type TopologySummary,
} from './topology-report.js';

/** For this long after Nimbus's answer, a record that lacks the request is taken for a stale read. */
const STALE_READ_MS = 5000;

export interface DrainOptions extends WaitOptions {
  /** How long tuples under way get to finish, before they are left to be replayed. 60 s by default. */
  readonly drainLimit?: Duration | undefined;
}

export interface RebalanceOptions extends DrainOptions {
  readonly workers?: number | undefined;
  /** The number of executors, by component. */
  readonly parallelism?: Readonly<Record<string, number>> | undefined;
}

export interface Completion {
  readonly name: string;
  readonly run: string;
  /** Those that this run left. */
  readonly deadLetters: number;
}

/** Commands resolve once their effect holds. Reading needs no Nimbus. */
export class Client {
  readonly deadLetters: DeadLetterCommands;

  constructor(private readonly state: Cluster) {
    this.deadLetters = new DeadLetterCommands(state);
  }

  /** Resolves once the topology is active or has completed, or at once if it must wait for slots. */
  async submit(topology: TopologyFile & WaitOptions): Promise<TopologyReport> {
    const { onProgress, signal } = topology;
    return this.submitBundle({ ...(await bundleFile(topology)), onProgress, signal });
  }

  async submitBundle(bundle: TopologyBundle & WaitOptions): Promise<TopologyReport> {
    const report = await this.command(await sendableRequest(this.state, bundle), bundle, async (record) => {
      if (isSettled(record)) return true;
      checkStartable(record, await this.state.errors.of(record.run));
      return false;
    });
    return notingSpareWorkers(report, bundle.workers);
  }

  cluster(): Promise<ClusterReport> {
    return readClusterReport(this.state);
  }

  async list(): Promise<TopologySummary[]> {
    const { topologies } = this.state;
    const entries = await Promise.all((await topologies.names()).map((name) => topologies.get(name)));
    return entries.flatMap((entry) => (entry ? [summaryOf(entry.value)] : []));
  }

  async status(name: string): Promise<TopologyReport> {
    return this.report(await readRecord(this.state, name));
  }

  /** The current run's latest distinct errors, oldest first. */
  async errors(name: string): Promise<LoggedError[]> {
    const { run } = await readRecord(this.state, name);
    return (await this.state.errors.of(run)).map(maskReport);
  }

  /** Resolves once the topology has completed and its tasks have closed. Rejects if it fails or is killed. */
  async wait(name: string, options: WaitOptions = {}): Promise<Completion> {
    let seen: TopologyRecord | undefined;
    return follow(this.state, checkName('topology', name), options, async (record) => {
      seen ??= record;
      if (!seen) throw noSuchTopology(this.state, name);
      const { run } = seen;
      // Once it has completed, a kill or a new run under its name takes nothing from that.
      if (seen.outcome?.kind !== 'completed') seen = survivingRun(name, run, record);
      if (!seen.outcome || (await hasProcesses(this.state, run))) return undefined;
      return { name, run, deadLetters: await this.state.deadLetters.count(name, run) };
    });
  }

  async activate(name: string, options: WaitOptions = {}): Promise<TopologyReport> {
    const request = { type: 'activate', ...this.about(name) } as const;
    return this.command(request, options, (record) => hasReached(record, 'active'));
  }

  /** Stops the spouts, and resolves once what they emitted has drained. */
  async deactivate(name: string, options: DrainOptions = {}): Promise<TopologyReport> {
    const request = { type: 'deactivate', ...this.about(name), ...drain(options) } as const;
    return this.command(request, options, (record) => hasReached(record, 'inactive'));
  }

  /** Drains, then moves. With neither `workers` nor `parallelism`, it spreads over today's hosts. */
  async rebalance(name: string, options: RebalanceOptions = {}): Promise<TopologyReport> {
    const { workers, parallelism } = options;
    const request = {
      type: 'rebalance',
      ...this.about(name),
      workers,
      parallelism,
      ...drain(options),
    } as const;
    return notingSpareWorkers(await this.command(request, options, isSettled), workers);
  }

  /** Drains, and resolves once the topology and all its processes are gone. */
  async kill(name: string, options: DrainOptions = {}): Promise<void> {
    const { run } = await readRecord(this.state, name);
    await askNimbus(
      this.state,
      { type: 'kill', ...this.about(name), run, ...drain(options) },
      options.signal,
    );
    await follow(this.state, name, options, async (record) =>
      record?.run === run || (await hasProcesses(this.state, run)) ? undefined : true,
    );
  }

  /** Makes dead letters of the tuples that a bolt is stuck on. Resolves to their number. */
  skip(name: string, component: string): Promise<number> {
    return skipStuckTuples(this.state, name, component);
  }

  private about(name: string): { id: string; name: string } {
    return { id: this.state.random.id(), name: checkName('topology', name) };
  }

  private async command(
    request: NimbusRequest,
    options: WaitOptions,
    holds: (record: TopologyRecord) => Promise<boolean> | boolean,
  ): Promise<TopologyReport> {
    const { clock } = this.state;
    const { name, run } = await askNimbus(this.state, request, options.signal);
    let trustedFrom = clock.monotonic() + STALE_READ_MS;
    return follow(this.state, name, options, async (found) => {
      if (found?.requests.includes(request.id)) trustedFrom = -Infinity;
      if (clock.monotonic() < trustedFrom) return undefined;
      const record = survivingRun(name, run, found);
      return (await holds(record)) ? this.report(record) : undefined;
    });
  }

  private async report(record: TopologyRecord): Promise<TopologyReport> {
    const [submission, beats, deadLetters] = await Promise.all([
      readSubmission(this.state, record),
      readWorkerBeats(this.state, record),
      this.state.deadLetters.count(record.name),
    ]);
    return topologyReport(record, submission, beats, deadLetters);
  }
}

function drain({ drainLimit }: DrainOptions): { drainLimitMs: number | undefined } {
  if (drainLimit === undefined) return { drainLimitMs: undefined };
  // Zero, which no other duration may be, means not to drain at all.
  const none = /^0(ms|s|m|h|d)?$/.test(String(drainLimit));
  return { drainLimitMs: none ? 0 : parseDuration(drainLimit, 'the drain limit') };
}
