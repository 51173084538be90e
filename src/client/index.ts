export { Refusal } from '../actors/actor-system.js';
export type { DeadLetter } from '../cluster/dead-letters.js';
export type { ErrorReport, LoggedError } from '../cluster/error-report.js';
export type { Action } from '../cluster/nimbus-messages.js';
export type { TopologyStatus } from '../cluster/topology-status.js';
export type {
  Client,
  Completion,
  DrainOptions,
  KillOptions,
  RebalanceOptions,
  SubmitReport,
} from './client.js';
export type { ClusterReport, NimbusReport, SupervisorReport } from './cluster-report.js';
export { connect, type Connection, type ConnectOptions } from './connect.js';
export { CommandError, TopologyFailure } from './errors.js';
export type { Progress, WaitOptions } from './follow.js';
export type { ReplayResult } from './replay.js';
export type { StateEntry, StateReport } from './state.js';
export type { SubmitMode, TopologyBundle, TopologyFile } from './submit-request.js';
export type {
  CheckpointReport,
  ComponentReport,
  StuckTuple,
  TopologyReport,
  TopologySummary,
  WorkerReport,
} from './topology-report.js';
