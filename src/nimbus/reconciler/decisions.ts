import type { ErrorReport } from '../../cluster/error-report.js';
import { HEARTBEAT_MS } from '../../cluster/heartbeats.js';
import {
  CLOSE_LIMIT_MS,
  DEFAULT_DRAIN_LIMIT_MS,
  isResumable,
  moved,
  reassigned,
  reverted,
  slotName,
  type Placement,
  type Slot,
  type TopologyRecord,
  type Version,
} from '../../cluster/topology-record.js';
import { isRetiring, type Health } from '../scheduling/health.js';
import {
  disturbing,
  grown,
  holdsAny,
  needsDrain,
  pinnedBolts,
  withMove,
  type Situation,
} from '../scheduling/moves.js';
import { dealTasks, repair } from '../scheduling/scheduler.js';
import { shortageOf } from '../scheduling/shortage.js';

export const BACKSTOP_MARGIN_MS = 5000;
/** How long new code has to load, restore its state and prepare. */
export const START_LIMIT_MS = 5 * 60_000;

/** What the topology is waiting for the end of. Nimbus times each phase. */
export function phaseOf({ outcome, wanted, move, fallback, submission, workers }: TopologyRecord): string {
  if (outcome) return 'ended';
  if (wanted === 'killed') return 'killing';
  if (fallback && workers.length > 0) return `starting ${submission}`;
  return move ? `move ${move.id}` : 'steady';
}

/** The record with all put right that cannot wait; undefined if nothing is wrong. */
export function mended(
  record: TopologyRecord,
  situation: Situation,
  phaseAgeMs: number,
): TopologyRecord | undefined {
  if (record.outcome) return undefined;
  const failure = failedStart(record, situation.health, phaseAgeMs);
  if (failure) return reverted(record, failure);
  const overdue = phaseAgeMs >= record.drainLimitMs + CLOSE_LIMIT_MS + BACKSTOP_MARGIN_MS;
  let next = evictSilent(record, situation.health);
  if (record.wanted === 'killed') {
    const allThere = next.workers.length > 0 && next.workers.every(({ token }) => token);
    // One that never started has nothing to drain, and its workers may be crashing over and over.
    if (overdue || !allThere || !record.started) next = { ...next, outcome: { kind: 'killed' } };
  } else {
    next = handOver(replaceLost(next, situation), situation);
    if ((overdue && record.move) || !needsDrain(next)) next = moved(next);
    // After an update, the situation's graph is no longer the record's.
    const mayGrow = !next.move && !needsDrain(next) && next.submission === record.submission;
    const larger = mayGrow && grown(next, situation);
    if (larger) next = reassigned(next, larger);
    if (next.submission === record.submission) next = explained(next, situation);
  }
  if (next === record) return undefined;
  return { ...next, generation: Math.min(next.generation, record.generation + 1) };
}

/** Whether a killed topology has left no process behind, as far as anyone can tell. */
export function isGone(record: TopologyRecord, health: Health, phaseAgeMs: number): boolean {
  const { outcome, wanted, workers, run, remains } = record;
  if (remains === 'kept') return false;
  if (!outcome || (wanted !== 'killed' && outcome.kind !== 'killed')) return false;
  // A process that has not joined may be too new for its supervisor's heartbeat.
  if (workers.some(({ token }) => !token) && phaseAgeMs < HEARTBEAT_MS) return false;
  return (
    workers.every(({ supervisor }) => health.hosts.has(supervisor) || health.silentHosts.has(supervisor)) &&
    [...health.hosts.values()].every((host) => host.workers.every((worker) => worker.run !== run))
  );
}

/** What is left of a killed topology once it is gone; undefined if nothing need be. */
export function kept(record: TopologyRecord): TopologyRecord | undefined {
  if (!isResumable(record)) return undefined;
  const { fallback, generation } = record;
  const last = fallback
    ? reverted(record, { message: 'it was killed before its new code had started' })
    : record;
  return {
    ...last,
    wanted: 'killed',
    outcome: { kind: 'killed' },
    remains: 'kept',
    workers: [],
    setbacks: [],
    generation: generation + 1,
  };
}

/** A failure that the workers can report, they act on themselves. */
function failedStart(record: TopologyRecord, { hosts }: Health, phaseAgeMs: number): ErrorReport | undefined {
  if (!record.fallback || record.wanted === 'killed' || record.workers.length === 0) return undefined;
  const failing = [...hosts.values()].flatMap(({ failing = [] }) => failing);
  const failure = failing.find(({ submission }) => submission === record.submission)?.error;
  if (failure || phaseAgeMs < START_LIMIT_MS) return failure;
  return {
    message: `its tasks were not ready within ${START_LIMIT_MS / 1000} s: look for an open or prepare that does not return`,
  };
}

function evictSilent(record: TopologyRecord, { silentWorkers }: Health): TopologyRecord {
  if (!record.workers.some(({ token }) => token && silentWorkers.has(token))) return record;
  const workers = record.workers.map((worker) =>
    worker.token && silentWorkers.has(worker.token)
      ? { ...worker, token: undefined, pid: undefined }
      : worker,
  );
  return { ...record, workers, generation: record.generation + 1 };
}

function replaceLost(record: TopologyRecord, situation: Situation): TopologyRecord {
  const isLost = lossTest(record, situation);
  if (!record.workers.some(isLost)) return record;
  const workers = repaired(record, record.workers, record, isLost, situation);
  return workers ? reassigned(record, workers) : record;
}

/** Undefined if the topology must wait as it is: with no place for the rest, it would lose a result's locals. */
function repaired(
  record: TopologyRecord,
  placements: readonly Placement[],
  version: Version,
  isLost: (slot: Slot) => boolean,
  { graph, ledger }: Situation,
): Placement[] | undefined {
  const rooms = ledger.roomsFor(record.name);
  const workers = repair(placements, isLost, rooms, ledger.demandOf(version), version.wantedWorkers);
  const pinned = pinnedBolts(record, graph);
  const isPrecious = (worker: Placement): boolean => !isLost(worker) && holdsAny(worker, pinned);
  return workers.length === 0 && placements.some(isPrecious) ? undefined : workers;
}

/** Has the record say why its executors lack a place, for as long as they do. */
function explained(record: TopologyRecord, situation: Situation): TopologyRecord {
  const { graph, ledger } = situation;
  const { name, workers, parallelism, wantedWorkers } = record;
  const unplaced = graph && (workers.length === 0 || workers.some(lossTest(record, situation)));
  const shortage = unplaced
    ? shortageOf(dealTasks(graph, parallelism), wantedWorkers, ledger.roomsFor(name), ledger.demandOf(record))
    : undefined;
  return shortage === record.shortage ? record : { ...record, shortage };
}

/** Plans the way off retiring slots, and steers a pending move clear of those and of lost ones. */
function handOver(record: TopologyRecord, situation: Situation): TopologyRecord {
  const { graph, health, moveId } = situation;
  const isLost = lossTest(record, situation);
  const pinned = disturbing(pinnedBolts(record, graph), graph);
  const staying = new Set(record.workers.filter((worker) => holdsAny(worker, pinned)).map(slotName));
  const mustGo = (slot: Slot): boolean =>
    isLost(slot) || (isRetiring(health, slot) && !staying.has(slotName(slot)));
  const target = record.move?.workers ?? record.workers;
  if (!target.some(mustGo)) return record;
  const drainLimitMs = record.move ? record.drainLimitMs : DEFAULT_DRAIN_LIMIT_MS;
  const workers = repaired(record, target, record.move?.update ?? record, mustGo, situation);
  return workers ? withMove({ ...record, drainLimitMs }, workers, moveId) : record;
}

/** A slot is lost if it is another topology's, or has no process and nobody to start one. */
function lossTest(record: TopologyRecord, { health, ledger }: Situation): (slot: Slot) => boolean {
  const joined = new Set(record.workers.filter(({ token }) => token).map(slotName));
  return (slot) =>
    ledger.belongsToAnother(slot, record.name) ||
    (!joined.has(slotName(slot)) && (health.silentHosts.has(slot.supervisor) || isRetiring(health, slot)));
}
