/** What the client reads, as lines for people. */

import { toJson } from '../values/json.js';
import { showSize } from '../values/size.js';
import type { ClusterReport } from '../client/cluster-report.js';
import { counted, duration } from '../values/quantities.js';
import type { MetricsReport } from '../cluster/metrics/report.js';
import type { StoreForecast } from '../client/state-forecast.js';
import type { StateReport } from '../client/state.js';
import { groupStuck, waysOutFor, type StuckGroup } from '../client/stuck-groups.js';
import type { StuckTuple } from '../client/stuck-tuple.js';
import type {
  CheckpointReport,
  TopologyReport,
  TopologySummary,
  UnreadableTopology,
} from '../client/topology-report.js';
import type { DeadLetter } from '../cluster/stores/dead-letters.js';
import { NOTHING, showCpus } from '../cluster/demand.js';
import type { LoggedError } from '../cluster/error-report.js';
import { describeReport, oneLine } from '../values/report-line.js';
import type { StorageReport } from '../cluster/stores/storage-report.js';
import { commandOn, slotName } from '../cluster/stores/topology-record.js';
import { describeGuarantee } from '../client/outcomes.js';
import { table } from './table.js';
import { findingLines, loadLines, scalingLines, stateSizeLines } from './watch-display.js';

const MAX_TUPLE_SHOWN = 500;
const MAX_STUCK_LISTED = 5;
const MAX_TASKS_LISTED = 8;

export function clusterLines({ name, nimbuses, supervisors, storage }: ClusterReport): string[] {
  const nimbusLines = nimbuses.map(
    ({ host, pid, leading }) => `Nimbus on ${host}, pid ${pid}: ${leading ? 'leading' : 'standing by'}`,
  );
  const rows = supervisors.map(({ id, host, pid, slots, workers, leaving, offer, reserved = NOTHING }) => [
    leaving ? `${id} (leaving)` : id,
    host,
    pid,
    slots,
    workers.length,
    offer ? `${showCpus(reserved.cpu)} of ${showCpus(offer.cpu)}` : '-',
    offer ? `${showSize(reserved.memoryBytes)} of ${showSize(offer.memoryBytes)}` : '-',
    offer?.tags.join(',') || '-',
    [...new Set(workers.map(({ topology }) => topology))].join(', '),
  ]);
  return [
    `cluster ${name}`,
    ...(nimbuses.length > 0 ? nimbusLines : ['No Nimbus is running: start one with "natstorm nimbus".']),
    ...(storage ? storageLines(storage) : []),
    ...(rows.length > 0
      ? [
          '',
          ...table(
            ['SUPERVISOR', 'HOST', 'PID', 'SLOTS', 'USED', 'CPU', 'MEMORY', 'TAGS', 'TOPOLOGIES'],
            rows,
          ),
        ]
      : ['No supervisor is running: start one with "natstorm supervisor".']),
  ];
}

function storageLines({ used, limit, checkpoints, deadLetters, bundles, warnings }: StorageReport): string[] {
  const total = limit === undefined ? showSize(used) : `${showSize(used)} of ${showSize(limit)}`;
  return [
    `storage: ${total}; checkpoints ${showSize(checkpoints)}, dead letters ${showSize(deadLetters)}, code ${showSize(bundles)}`,
    ...warnings.map(warningLine),
  ];
}

function warningLine(warning: string): string {
  return `warning: ${warning}`;
}

export function listLines(topologies: readonly (TopologySummary | UnreadableTopology)[]): string[] {
  if (topologies.length === 0) return ['There are no topologies.'];
  const rows = topologies.map((topology) => [
    topology.name,
    topology.status,
    ...(topology.status === 'unreadable'
      ? ['-', '-']
      : [`${topology.workers}/${topology.wantedWorkers}`, timeOf(topology.submittedAt)]),
  ]);
  const notes = topologies.flatMap(({ name, note }) => (note ? [`${name}: ${note}`] : []));
  return [...table(['NAME', 'STATUS', 'WORKERS', 'SUBMITTED'], rows), ...notes];
}

/** Where a topology stands after a command. */
export function standingLines({ name, status, workers, note }: TopologyReport): string[] {
  const where = workers.length > 0 ? ` on ${counted(workers.length, 'worker')}` : '';
  return [`${name} is ${status}${where}`, ...(note ? [`note: ${note}`] : [])];
}

export function autoscaleLines({ autoscale }: TopologyReport): string[] {
  if (!autoscale) return ['autoscaling: off'];
  const { min, max, downAfterMs, last, limit } = autoscale;
  return [
    `autoscaling: from ${min} to ${counted(max, 'worker')}, down after ${duration(downAfterMs)}`,
    ...(last ? [`  it went from ${last.from} to ${last.to} at ${timeOf(last.at)}: ${last.reason}`] : []),
    ...(limit ? [`  it cannot follow the advice: ${limit}`] : []),
  ];
}

export function guaranteeLine(report: TopologyReport): string {
  return `guarantee: ${describeGuarantee(report)}`;
}

export function statusLines(
  { metrics, ...report }: TopologyReport & { metrics?: MetricsReport | undefined },
  stateFolder?: string,
): string[] {
  const { name, run, submittedAt, failure, deadLetters, args, stuck, components, workers } = report;
  const componentRows = components.map((own) => [
    own.name,
    own.kind,
    own.executors,
    own.tasks,
    // Counts come from running workers.
    ...[own.executed, own.emitted, own.replayed].map((count) => (workers.length > 0 ? count : '-')),
  ]);
  const workerRows = workers.map((worker) => [
    slotName(worker),
    worker.pid ?? '-',
    worker.rssBytes === undefined ? '-' : showSize(worker.rssBytes),
    worker.executors.map(({ component, tasks }) => `${component}[${taskList(tasks)}]`).join(' '),
  ]);
  return [
    ...standingLines(report),
    ...(failure ? [`failure: ${describeReport(failure)}`] : []),
    `run: ${run}, submitted ${timeOf(submittedAt)}`,
    guaranteeLine(report),
    ...(report.checkpoint ? checkpointLines(report.checkpoint) : []),
    ...Object.entries(args).map(([key, value]) => `arg: ${key}=${value}`),
    ...(deadLetters > 0
      ? [`dead letters: ${deadLetters}, shown by "${commandOn('dead-letters', { name, stateFolder })}"`]
      : []),
    ...(report.logLevel ? [`log level: ${report.logLevel}`] : []),
    ...report.storageWarnings.map(warningLine),
    ...groupStuck(stuck).flatMap(stuckLines),
    ...(metrics ? findingLines(metrics, report.status === 'active' && stuck.length === 0) : []),
    ...(metrics ? scalingLines(metrics, report.autoscale !== undefined) : []),
    ...(report.autoscale ? autoscaleLines(report) : []),
    '',
    ...table(['COMPONENT', 'KIND', 'EXECUTORS', 'TASKS', 'EXECUTED', 'EMITTED', 'REPLAYED'], componentRows),
    ...(metrics ? [...loadLines(metrics), ...stateSizeLines(metrics)] : []),
    ...(workers.length > 0 ? ['', ...table(['WORKER', 'PID', 'MEMORY', 'EXECUTORS'], workerRows)] : []),
  ];
}

function taskList(tasks: readonly number[]): string {
  return tasks.length > MAX_TASKS_LISTED ? `${tasks.length} tasks from ${tasks[0]}` : tasks.join(',');
}

export function storeForecastLine({ component, store, fate, version, newVersion }: StoreForecast): string {
  const said = {
    kept: 'kept',
    dropped: 'dropped',
    migrated: `migrated from version ${version} to ${newVersion}`,
    unknown: 'not known until the new code runs',
  };
  return `state ${component}/${store}: ${said[fate]}`;
}

export function stateLines({ checkpoint, entries }: StateReport): string[] {
  if (entries.length === 0) return [checkpointLine(checkpoint), 'There are no entries.'];
  const rows = entries.map(({ state, taskIndex, key, value }) => [
    state,
    taskIndex,
    String(key),
    toJson(value),
  ]);
  return [checkpointLine(checkpoint), ...table(['STATE', 'TASK INDEX', 'KEY', 'VALUE'], rows)];
}

function checkpointLine({ number, ageMs }: CheckpointReport): string {
  return `checkpoint: ${number}, taken ${Math.round(ageMs / 1000)} s ago`;
}

function checkpointLines(checkpoint: CheckpointReport): string[] {
  const { tookMs = 0, bytes } = checkpoint;
  const wrote = bytes ? `${showSize(bytes)} of changed state` : 'no state, as none had changed';
  return [checkpointLine(checkpoint), `  it took ${duration(tookMs)}, and wrote ${wrote}`];
}

export function stuckLines(group: StuckGroup): string[] {
  const { members, attempts, since, message } = group;
  const shown = members.filter(({ tuple }) => tuple !== undefined).slice(0, MAX_STUCK_LISTED);
  const unlisted = shown.length > 0 ? members.length - shown.length : 0;
  const own = (member: StuckTuple): string =>
    member.message === message ? member.id : `${member.id}: ${oneLine(member.message)}`;
  return [
    `stuck: ${describeReport(group)}${members.length > 1 ? `, and ${members.length - 1} more like it` : ''}`,
    ...shown.map((member) => `  tuple: ${member.tuple}  [${own(member)}]`),
    ...(unlisted > 0 ? [`  and ${counted(unlisted, 'more tuple')}, which "status --json" lists`] : []),
    `  ${counted(attempts, 'attempt')} since ${timeOf(since)}; ${waysOutFor(group, shown)}`,
  ];
}

export function errorLines(errors: readonly LoggedError[]): string[] {
  if (errors.length === 0) return ['There are no errors.'];
  return errors.flatMap((error) => {
    const { at, count, worker, crashed, tuple } = error;
    const details = [worker && `worker ${worker}`, crashed && 'crashed', count > 1 && `${count} times`];
    const shown = details.filter(Boolean).join(', ');
    return [
      `${timeOf(at)}  ${describeReport(error)}${shown && `  [${shown}]`}`,
      ...(tuple === undefined ? [] : [`  tuple: ${tuple}`]),
    ];
  });
}

export type ShownLetter = Pick<DeadLetter, 'id' | 'at' | 'component' | 'tuple' | 'error'>;

export function letterLine({ at, component, tuple, error }: ShownLetter): string {
  const text = toJson(tuple);
  const shown = text.length > MAX_TUPLE_SHOWN ? `${text.slice(0, MAX_TUPLE_SHOWN)}…` : text;
  return `${timeOf(at)}  ${component}  ${shown}  ${oneLine(error)}`;
}

function timeOf(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, 'Z');
}
