import { Refusal } from '../../actors/actor-system.js';
import type { CodeRequest } from '../../cluster/messages/nimbus.js';
import type { Release } from '../../cluster/stores/releases.js';
import { targetRelease, type TopologyRecord } from '../../cluster/stores/topology-record.js';
import type { Health } from '../scheduling/health.js';
import { isDryRun } from './apply-once.js';

export function releaseOf(request: CodeRequest): Release | undefined {
  return request.type === 'submit' ? request.release : undefined;
}

/** A served topology takes code only from its replicas, and none from an earlier release, however late that asks. */
export function checkReleaseOrder(record: TopologyRecord | undefined, request: CodeRequest): void {
  const current = record && targetRelease(record);
  const next = releaseOf(request);
  // A pipeline checks new code with a dry run of the submit that a replica will make.
  if (!current || (!next && request.type === 'submit' && isDryRun(request))) return;
  if (!next) throw servedAlready(request);
  if (next.number < current.number)
    throw new Refusal(`release ${next.number} is older than release ${current.number}`);
}

/** Replicas outlast their job's record, and would replace any other code under its name. */
export function checkNotServed({ hosts }: Health, request: CodeRequest): void {
  const isServed = [...hosts.values()].some(({ serves }) => serves?.topology === request.name);
  if (isServed && !releaseOf(request)) throw servedAlready(request);
}

/** Whether another replica has asked for the same release already. */
export function isReleased(record: TopologyRecord, request: CodeRequest): boolean {
  const next = releaseOf(request);
  return next !== undefined && next.id === targetRelease(record)?.id;
}

function servedAlready({ name }: CodeRequest): Refusal {
  return new Refusal(`topology "${name}" takes its code from its replicas: start one with the new code`);
}
