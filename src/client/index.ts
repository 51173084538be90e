export { Refusal } from '../actors/actor-system.js';
export { toJson } from '../values/json.js';
export type { DeadLetter } from '../cluster/stores/dead-letters.js';
export { countUpTo, type Distribution } from '../cluster/messages/distribution.js';
export type { ErrorReport, LoggedError } from '../cluster/error-report.js';
export { LOG_LEVELS, type LogLevel } from '../cluster/messages/logs.js';
export type { Action } from '../cluster/messages/nimbus.js';
export { UnreadableRecord } from '../cluster/stores/records.js';
export type { StorageReport } from '../cluster/stores/storage-report.js';
export type { TopologyStatus } from '../cluster/phase.js';
export type {
  Failures,
  SlowestSplit,
  StateReading,
  TappedTuple,
  TaskReading,
  TimeReading,
} from '../cluster/messages/watch.js';
export type {
  AutoscaleOptions,
  Client,
  Completion,
  DrainOptions,
  KillOptions,
  RebalanceOptions,
  SavepointOptions,
  SubmitReport,
} from './client.js';
export type { ClusterReport, NimbusReport, SupervisorReport } from './cluster-report.js';
export { connect, type Connection, type ConnectOptions } from './connect.js';
export { CommandError, NoSuchTopology, TopologyFailure } from './errors.js';
export type { Progress, WaitOptions } from './follow.js';
export type { LogLine } from './log-line.js';
export type { LogOptions } from './logs.js';
export type { BottleneckCause, Finding } from '../cluster/metrics/diagnosis.js';
export type { ScalingAdvice } from '../cluster/metrics/scaling-advice.js';
export type { Totals, WorkerTotals } from '../cluster/metrics/totals.js';
export type {
  ComponentMetrics,
  ExecutorMetrics,
  Load,
  Measures,
  OwnMetric,
  Percentiles,
  TaskMetrics,
  WorkerMetrics,
} from '../cluster/metrics/measurements.js';
export { metricsBetween, type MetricsReport } from '../cluster/metrics/report.js';
export type { Unfinished } from './kill.js';
export type { ReplayOptions, ReplayResult } from './replay.js';
export type { SkipOptions } from './skip.js';
export type { DryRun } from './code-request.js';
export type { SavepointReport } from './savepoint.js';
export type { StoreForecast } from './state-forecast.js';
export type { GetOptions, LookupKey, StateEntry, StateReport } from './state.js';
export type { StuckTuple } from './stuck-tuple.js';
export type { RewindOption, SubmitMode, TopologyBundle, TopologyFile } from './submit-request.js';
export type { TapOptions } from './tap.js';
export type {
  AutoscaleReport,
  CheckpointReport,
  ComponentReport,
  TopologyReport,
  TopologySummary,
  UnreadableTopology,
  WorkerReport,
} from './topology-report.js';
