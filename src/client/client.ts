import { parseDuration, parseDurationOrZero, type Duration } from '../values/duration.js';
import { checkName } from '../values/names.js';
import type { StateKey } from '../api/state.js';
import type { Cluster } from '../cluster/cluster.js';
import type { LoggedError } from '../cluster/error-report.js';
import { describeReport } from '../values/report-line.js';
import type { LogLevel } from '../cluster/messages/logs.js';
import type { Action, Bounds, CodeRequest, NimbusRequest } from '../cluster/messages/nimbus.js';
import { readTotals, type Totals } from '../cluster/metrics/totals.js';
import { receiptFor } from '../cluster/stores/receipts.js';
import { UnreadableRecord } from '../cluster/stores/records.js';
import type { TopologyRecord } from '../cluster/stores/topology-record.js';
import type { TappedTuple } from '../cluster/messages/watch.js';
import { sleep } from '../platform/clock.js';
import { readWorkerBeats } from '../cluster/worker-beats.js';
import { nothingIfUnreachable } from '../transport/transport.js';
import { readClusterReport, type ClusterReport } from './cluster-report.js';
import { dryRun, prepareRequest, type DryRun } from './code-request.js';
import { DeadLetterCommands } from './dead-letter-commands.js';
import {
  checkStartable,
  deploymentFailure,
  hasReached,
  isRestored,
  isSettled,
  survivingRun,
} from './effects.js';
import { follow, type Verdict, type WaitOptions } from './follow.js';
import { killRun, type KillWaitOptions } from './kill.js';
import type { LogLine } from './log-line.js';
import { readLogs, type LogOptions } from './logs.js';
import { maskReport } from './masking.js';
import { metricsBetween, type MetricsReport } from '../cluster/metrics/report.js';
import { askNimbus } from './nimbus-request.js';
import { purgeUnreadable } from './purge-unreadable.js';
import { hasProcesses, noSuchTopology, readRecord, readStorage, readSubmission } from './reading.js';
import { skipStuckTuples, type SkipOptions } from './skip.js';
import { takeSavepoint, type SavepointReport } from './savepoint.js';
import { getValue, readState, type GetOptions, type LookupKey, type StateReport } from './state.js';
import { stuckTuples } from './stuck.js';
import {
  bundleFile,
  type RewindOption,
  type SubmitMode,
  type TopologyBundle,
  type TopologyFile,
} from './submit-request.js';
import { tapTuples, type TapOptions } from './tap.js';
import {
  notingSpareWorkers,
  summaryOf,
  topologyReport,
  type CheckpointReport,
  type TopologyReport,
  type TopologySummary,
  type UnreadableTopology,
} from './topology-report.js';

/** For this long after Nimbus's answer, a record that lacks the request is taken for a stale read. */
const STALE_READ_MS = 5000;
/** After a failed update, the old code may be in no state to start either. */
const RESTORE_WAIT_MS = 15_000;

export interface DrainOptions extends WaitOptions {
  /** How long tuples under way get to finish, before they are left to be replayed. 60 s by default. */
  readonly drainLimit?: Duration | undefined;
}

export interface AutoscaleOptions {
  readonly min: number;
  readonly max: number;
  /** How long it must have had workers to spare, before any is taken away. 30 minutes by default. */
  readonly downAfter?: Duration | undefined;
}

export interface RebalanceOptions extends DrainOptions {
  readonly workers?: number | undefined;
  /** The number of executors, by component. */
  readonly parallelism?: Readonly<Record<string, number>> | undefined;
  /** Has Nimbus set the workers from the load, between these bounds. */
  readonly autoscale?: AutoscaleOptions | 'off' | undefined;
}

export interface KillOptions extends DrainOptions, KillWaitOptions {
  /** Removes the checkpoint too. */
  readonly purge?: boolean | undefined;
}

export interface SavepointOptions extends DrainOptions {
  /** Pauses the topology first and kills it afterwards, so that it writes nothing after the savepoint. */
  readonly stop?: boolean | undefined;
}

type UpdateSource = Omit<TopologyFile, 'name' | 'workers'> & RewindOption & DrainOptions;

export interface SubmitReport extends TopologyReport {
  readonly action: Action;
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

  constructor(private readonly handle: Cluster) {
    this.deadLetters = new DeadLetterCommands(handle);
  }

  /** Resolves once the topology is active or has completed, or at once if it must wait for slots. */
  async submit(topology: TopologyFile & SubmitMode & DrainOptions): Promise<SubmitReport> {
    return this.submitBundle({ ...topology, ...(await bundleFile(topology)) });
  }

  async submitBundle(bundle: TopologyBundle & SubmitMode & DrainOptions): Promise<SubmitReport> {
    const limit = drain(bundle);
    const report = await this.deploy(
      { ...(await prepareRequest(this.handle, 'submit', bundle)), ...limit },
      bundle,
    );
    const asked = report.action === 'create' || bundle.resize ? bundle.workers : undefined;
    return { ...report, ...notingSpareWorkers(report, asked) };
  }

  /** What `submit` or `submitBundle` would do. Rejects with the refusal, if that is what it would come to. */
  async dryRun(topology: (TopologyFile | TopologyBundle) & SubmitMode & WaitOptions): Promise<Action> {
    return (await this.forecast(topology)).action;
  }

  /** Like `dryRun`, and says what would become of each store too. */
  async forecast(topology: (TopologyFile | TopologyBundle) & SubmitMode & WaitOptions): Promise<DryRun> {
    return dryRun(
      this.handle,
      'submit',
      'file' in topology ? { ...topology, ...(await bundleFile(topology, true)) } : topology,
    );
  }

  /** Drains, and resolves once the new code runs. If that does not start, it rejects once the old is back. */
  async update(name: string, source: UpdateSource): Promise<SubmitReport> {
    return this.updateBundle(await this.bundleUpdate(name, source, false));
  }

  /** What `update` would do. */
  async forecastUpdate(name: string, source: UpdateSource): Promise<DryRun> {
    return dryRun(this.handle, 'update', await this.bundleUpdate(name, source, true));
  }

  async updateBundle(bundle: TopologyBundle & RewindOption & DrainOptions): Promise<SubmitReport> {
    const limit = drain(bundle);
    return this.deploy({ ...(await prepareRequest(this.handle, 'update', bundle)), ...limit }, bundle);
  }

  /** Writes the state and the positions to one file, from which `submit` can start a new run on any cluster. */
  async savepoint(name: string, file: string, options: SavepointOptions = {}): Promise<SavepointReport> {
    const pause = options.stop ? () => this.deactivate(name, options) : undefined;
    const report = await takeSavepoint(this.handle, name, file, { signal: options.signal, pause });
    // Only now, since killing a run that has completed removes its checkpoint.
    if (options.stop) await this.kill(name, options);
    return report;
  }

  cluster(): Promise<ClusterReport> {
    return readClusterReport(this.handle);
  }

  async list(): Promise<(TopologySummary | UnreadableTopology)[]> {
    const { topologies } = this.handle;
    const listed = (await topologies.names()).map(async (name) => {
      try {
        const entry = await topologies.get(name);
        return entry && (await this.summary(entry.value));
      } catch (error) {
        if (!(error instanceof UnreadableRecord)) throw error;
        return { name, status: 'unreadable', note: error.message } as const;
      }
    });
    return (await Promise.all(listed)).filter((topology) => topology !== undefined);
  }

  async status(name: string): Promise<TopologyReport> {
    return this.report(await readRecord(this.handle, name));
  }

  /** The current run's latest distinct errors, oldest first. */
  async errors(name: string): Promise<LoggedError[]> {
    const { run } = await readRecord(this.handle, name);
    return (await this.handle.errors.of(run)).map(maskReport);
  }

  /** Rates, latencies, load and what limits the pace, measured over the next `window`: 500 ms by default. */
  async metrics(name: string, { window = 500 }: { readonly window?: Duration } = {}): Promise<MetricsReport> {
    const pause = sleep(this.handle.clock, parseDuration(window, 'the window'));
    const [earlier] = await Promise.all([this.totals(name), pause]);
    return metricsBetween(earlier, await this.totals(name));
  }

  /** Every task's running totals, as they are now. `metricsBetween` makes rates of two of these. */
  async totals(name: string): Promise<Totals> {
    const record = await readRecord(this.handle, name);
    return readTotals(this.handle, record, (await readSubmission(this.handle, record)).graph);
  }

  /** What the workers have logged and printed, dead ones included, merged by time. */
  logs(name: string, options: LogOptions = {}): AsyncGenerator<LogLine> {
    return readLogs(this.handle, name, options);
  }

  /** Workers take it up as soon as they hear of it, and so do those that start later in this run. */
  setLogLevel(name: string, level: LogLevel, options: WaitOptions = {}): Promise<TopologyReport> {
    return this.command({ type: 'log-level', ...this.about(name), level }, options, () => true);
  }

  /** A sample of a component's live tuples, or with no component those of all. `where` picks out one event's. */
  tap(name: string, component?: string, options: TapOptions = {}): AsyncGenerator<TappedTuple> {
    return tapTuples(this.handle, name, component, options);
  }

  /** Resolves once the topology has completed and its tasks have closed. Rejects if it fails or is killed. */
  async wait(name: string, options: WaitOptions = {}): Promise<Completion> {
    let seen: TopologyRecord | undefined;
    return follow(this.handle, checkName('topology', name), options, async (record) => {
      seen ??= record;
      if (!seen) throw noSuchTopology(this.handle, name);
      const { run } = seen;
      // Once it has completed, a kill or a new run under its name takes nothing from that.
      if (seen.outcome?.kind !== 'completed') seen = survivingRun(name, run, record);
      if (!seen.outcome || (await hasProcesses(this.handle, run))) return undefined;
      return { name, run, deadLetters: await this.handle.deadLetters.count(name, run) };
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

  /** Drains, then moves. With nothing to change, it spreads over today's hosts. */
  async rebalance(name: string, options: RebalanceOptions = {}): Promise<TopologyReport> {
    const { workers, parallelism, autoscale } = options;
    const request = {
      type: 'rebalance',
      ...this.about(name),
      workers,
      parallelism,
      autoscale: typeof autoscale === 'object' ? bounds(autoscale) : autoscale,
      ...drain(options),
    } as const;
    return notingSpareWorkers(await this.command(request, options, isSettled), workers);
  }

  /** Drains, and resolves once all its processes are gone: to the checkpoint that is kept, if one is. */
  async kill(name: string, options: KillOptions = {}): Promise<CheckpointReport | undefined> {
    const { purge } = options;
    let record: TopologyRecord;
    try {
      record = await readRecord(this.handle, name);
    } catch (error) {
      if (!purge || !(error instanceof UnreadableRecord)) throw error;
      return purgeUnreadable(this.handle, name, options);
    }
    const request = { type: 'kill', ...this.about(name), run: record.run, purge, ...drain(options) } as const;
    return killRun(this.handle, record, request, options);
  }

  /** A bolt's state as of the last checkpoint. `key` matches as text, so "7" finds the number too. */
  state(name: string, component: string, key?: StateKey): Promise<StateReport> {
    return readState(this.handle, name, component, key);
  }

  /** One key's value as of the last checkpoint, or undefined. The worker that has the key looks it up. */
  get<Value = unknown>(
    name: string,
    component: string,
    key: LookupKey,
    options: GetOptions = {},
  ): Promise<Value | undefined> {
    return getValue(this.handle, name, component, key, options) as Promise<Value | undefined>;
  }

  /** Gives up on tuples that a component is stuck on. Resolves to their number. */
  skip(name: string, component: string, options: SkipOptions = {}): Promise<number> {
    return skipStuckTuples(this.handle, name, component, options);
  }

  private async bundleUpdate(
    name: string,
    source: UpdateSource,
    rehearses: boolean,
  ): Promise<TopologyBundle & UpdateSource> {
    const current = await readSubmission(this.handle, await readRecord(this.handle, name));
    const { args: given = {} } = source;
    const bundle = await bundleFile({ ...source, name, args: { ...current.args, ...given } }, rehearses);
    // An arg that carries over may be a relative path.
    const carried = Object.keys(current.args).some((arg) => !Object.hasOwn(given, arg));
    return { ...source, ...bundle, folder: carried ? current.folder : bundle.folder };
  }

  private about(name: string): { id: string; name: string } {
    return { id: this.handle.random.id(), name: checkName('topology', name) };
  }

  private async deploy(request: CodeRequest, options: WaitOptions): Promise<SubmitReport> {
    const { name, run, action = 'create' } = await askNimbus(this.handle, request, options.signal);
    if (action === 'none') return { ...(await this.status(name)), action };
    const { clock } = this.handle;
    let failedAt: number | undefined;
    const report = await this.outcome(request, options, async (found) => {
      const failure = found && deploymentFailure(found, request.id);
      if (failure) {
        failedAt ??= clock.monotonic();
        if (isRestored(found) || clock.monotonic() - failedAt >= RESTORE_WAIT_MS) throw failure;
        return undefined;
      }
      const record = survivingRun(name, run, found);
      if (isSettled(record)) return record;
      if (action === 'create') checkStartable(record, await this.handle.errors.of(run));
      return undefined;
    });
    return { ...report, action };
  }

  private async command(
    request: NimbusRequest,
    options: WaitOptions,
    holds: (record: TopologyRecord) => boolean,
  ): Promise<TopologyReport> {
    const { name, run } = await askNimbus(this.handle, request, options.signal);
    return this.outcome(request, options, (found) => {
      const record = survivingRun(name, run, found);
      return holds(record) ? record : undefined;
    });
  }

  /** Reports on the record in which an accepted request has had its effect. */
  private outcome(
    { id, name }: NimbusRequest,
    options: WaitOptions,
    verdict: Verdict<TopologyRecord>,
  ): Promise<TopologyReport> {
    const { clock } = this.handle;
    let trustedFrom = clock.monotonic() + STALE_READ_MS;
    return follow(this.handle, name, options, async (found) => {
      if (receiptFor(id, found?.receipts)) trustedFrom = -Infinity;
      if (clock.monotonic() < trustedFrom) return undefined;
      const record = await verdict(found);
      return record && this.report(record);
    });
  }

  /** A topology that is stuck is still `active`, so the note says it. */
  private async summary(record: TopologyRecord): Promise<TopologySummary> {
    const summary = summaryOf(record);
    const beats = await readWorkerBeats(this.handle, record).catch(nothingIfUnreachable);
    const [stuck] = stuckTuples(record, beats ?? []);
    if (!stuck) return summary;
    const notes = [summary.note, `it is stuck: ${describeReport(stuck)}`];
    return { ...summary, note: notes.filter(Boolean).join('; ') };
  }

  private async report(record: TopologyRecord): Promise<TopologyReport> {
    const [submission, beats, deadLetters, storage] = await Promise.all([
      readSubmission(this.handle, record),
      readWorkerBeats(this.handle, record),
      this.handle.deadLetters.count(record.name),
      readStorage(this.handle),
    ]);
    const report = topologyReport(record, submission, beats, deadLetters, this.handle.clock.now());
    return { ...report, storageWarnings: storage?.warnings ?? [] };
  }
}

function bounds({ min, max, downAfter }: AutoscaleOptions): Bounds {
  if (downAfter === undefined) return { min, max };
  return { min, max, downAfterMs: parseDuration(downAfter, 'the wait before scaling down') };
}

function drain({ drainLimit }: DrainOptions): { drainLimitMs: number | undefined } {
  if (drainLimit === undefined) return { drainLimitMs: undefined };
  return { drainLimitMs: parseDurationOrZero(drainLimit, 'the drain limit') };
}
