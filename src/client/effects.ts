/** When each command's effect holds. Each throws once it never will. */

import type { LoggedError } from '../cluster/error-report.js';
import { FAILED_STARTS_LIMIT } from '../cluster/stores/heartbeats.js';
import type { TopologyRecord } from '../cluster/stores/topology-record.js';
import { statusOf } from '../cluster/phase.js';
import { CommandError, failed, killed, TopologyFailure } from './errors.js';

/** The record, if it is still that of the run, and the run has neither failed nor been killed. */
export function survivingRun(name: string, run: string, record: TopologyRecord | undefined): TopologyRecord {
  if (record?.run === run && record.outcome?.kind === 'failed') throw failed(name, record.outcome.error);
  if (record?.run !== run || ['killing', 'killed'].includes(statusOf(record))) throw killed(name);
  return record;
}

/** Whether the workers have done all that the record asks, or there are none to do it. */
export function isSettled(record: TopologyRecord): boolean {
  return ['active', 'inactive', 'waiting', 'completed'].includes(statusOf(record));
}

export function hasReached(record: TopologyRecord, wanted: 'active' | 'inactive'): boolean {
  if (record.wanted === wanted || record.outcome) return isSettled(record);
  throw new CommandError(`topology "${record.name}" was made ${record.wanted} again by a later command`);
}

export function checkStartable(record: TopologyRecord, errors: readonly LoggedError[]): void {
  const failedStarts = errors.filter(({ crashed }) => crashed || !record.started);
  if (failedStarts.reduce((sum, { count }) => sum + count, 0) < FAILED_STARTS_LIMIT) return;
  const { name } = record;
  throw new TopologyFailure(
    `topology "${name}" cannot start, and keeps trying until "natstorm kill ${name}"`,
    failedStarts.at(-1)!,
  );
}

/** Why the request's code did not start, if it did not. */
export function deploymentFailure(record: TopologyRecord, request: string): CommandError | undefined {
  const { name, deployment, outcome, move } = record;
  if (deployment?.request !== request) return undefined;
  if (outcome?.kind === 'completed' && move?.update)
    return new CommandError(`topology "${name}" completed before it could be updated: submit it again`);
  const headline =
    deployment.action === 'resume'
      ? `topology "${name}" could not be resumed, and its checkpoint is kept`
      : `topology "${name}" goes back to its old code, as the new did not start`;
  return deployment.error && new TopologyFailure(headline, deployment.error);
}

/** Whether what was there before a failed update or resume is back. */
export function isRestored(record: TopologyRecord): boolean {
  return isSettled(record) || ['failed', 'killed'].includes(statusOf(record));
}
