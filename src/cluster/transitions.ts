/**
 * Every way in which a run's record changes. Each is a pure function, applied by compare-and-set. Nimbus and the
 * workers decide when, and `phase.ts` reads the result.
 */
import type { CheckpointPointer, Rollback, RollbackCause } from './stores/checkpoint-record.js';
import type { ErrorReport } from './error-report.js';
import { stuckId } from './stores/heartbeats.js';
import type { Launch } from './messages/launch.js';
import type { StartingPoint } from './messages/nimbus.js';
import type { DroppedState, SystemStore } from './stores/manifest.js';
import { FORMAT } from './schema.js';
import {
  assignmentOf,
  DEFAULT_DRAIN_LIMIT_MS,
  sameSlot,
  slotName,
  startingPositions,
  taskTest,
  type Autoscale,
  type Outcome,
  type Placement,
  type StoredPosition,
  type TopologyRecord,
  type Version,
  type WorkerAssignment,
} from './stores/topology-record.js';

export const MAX_ROLLBACKS = 100;
/** A rollback is forgotten after this many checkpoints, and no longer shown after the smaller number. */
export const CHECKPOINTS_REMEMBERED = 10;
const CHECKPOINTS_SHOWN = 3;
const MAX_MESSAGE_LENGTH = 500;

// At an operator's request.

type Run = Pick<TopologyRecord, 'name' | 'run' | 'submittedAt' | 'epoch'>;
type Deployment = NonNullable<TopologyRecord['deployment']>;

export function created(run: Run, version: Version, workers: Placement[]): TopologyRecord {
  return {
    format: FORMAT,
    ...run,
    ...version,
    receipts: [],
    wanted: 'active',
    command: 0,
    drainLimitMs: DEFAULT_DRAIN_LIMIT_MS,
    workers,
    generation: 0,
    started: false,
    positions: [],
    setbacks: [],
  };
}

/** Has a new run start from a savepoint. Its pending output is dropped, as the old run has written that. */
export function startingFrom(
  record: TopologyRecord,
  { run, stamp, at, graph, positions }: StartingPoint,
  dropState: readonly DroppedState[],
): TopologyRecord {
  const dropping = [
    ...dropState,
    ...graph.components.map(({ name }) => ({ component: name, store: '__commits' satisfies SystemStore })),
  ];
  return { ...record, run, generation: stamp[1] + 1, checkpoint: { stamp, at }, positions, dropping };
}

/** Activates, deactivates or begins to kill a run. */
export function commanded(
  record: TopologyRecord,
  wanted: TopologyRecord['wanted'],
  drainLimitMs = DEFAULT_DRAIN_LIMIT_MS,
): TopologyRecord {
  // The workers take up a drain limit only with a new command.
  const isNew = wanted !== record.wanted || drainLimitMs < record.drainLimitMs;
  return { ...record, wanted, drainLimitMs, command: record.command + Number(isNew) };
}

export function killing(record: TopologyRecord, purge?: boolean, drainLimitMs?: number): TopologyRecord {
  const remains = purge ? 'purged' : record.remains;
  return { ...commanded(record, 'killed', drainLimitMs), move: undefined, remains };
}

/** What the autoscaler has learned holds only for the code and the placement that it measured. */
export function autoscaleAfresh(autoscale: Autoscale | undefined): Autoscale | undefined {
  return autoscale && { ...autoscale, limit: undefined, trial: undefined, undone: undefined };
}

/** Notes an update or a resume, ahead of its `movePlanned` or `resumed`. */
export function deploying(
  record: TopologyRecord,
  deployment: Deployment,
  drainLimitMs: number,
): TopologyRecord {
  return { ...record, deployment, drainLimitMs };
}

export function resumed(
  record: TopologyRecord,
  version: Version,
  workers: Placement[],
  submittedAt: number,
): TopologyRecord {
  const command = record.command + 1;
  return {
    ...switched(record, version, workers),
    submittedAt,
    wanted: 'active',
    command,
    remains: undefined,
  };
}

// By Nimbus, as it reconciles.

/** Takes these processes out of their slots. Each exits when it finds its token gone. */
export function evicted(record: TopologyRecord, tokens: ReadonlySet<string>): TopologyRecord {
  const mustGo = ({ token }: WorkerAssignment): boolean => token !== undefined && tokens.has(token);
  if (!record.workers.some(mustGo)) return record;
  const workers = record.workers.map((worker) => (mustGo(worker) ? vacated(worker) : worker));
  return { ...record, workers, generation: record.generation + 1 };
}

/** Ends a kill whose drain the workers cannot see through. */
export function killedUndrained(record: TopologyRecord): TopologyRecord {
  return { ...record, outcome: { kind: 'killed' } };
}

/** What is left of a killed run whose processes are gone, so that it can be resumed. */
export function kept(record: TopologyRecord): TopologyRecord {
  const last = record.fallback
    ? reverted(record, { message: 'it was killed before its new code had started' })
    : record;
  return {
    ...last,
    wanted: 'killed',
    outcome: { kind: 'killed' },
    remains: 'kept',
    workers: [],
    setbacks: [],
    generation: record.generation + 1,
  };
}

// By the process that has locked a state folder, and so knows that all the record's processes are gone.

/** Ends a run that was stopped or has crashed, so that none of its code starts again by itself. */
export function abandoned(record: TopologyRecord, stateFolder: string): TopologyRecord {
  const { outcome, closing, wanted, remains } = record;
  if ((outcome?.kind ?? closing) === 'completed')
    return { ...record, stateFolder, wanted: 'active', outcome: { kind: 'completed' } };
  const hasEnded = remains === 'kept' || (outcome !== undefined && wanted !== 'killed');
  return { ...(hasEnded ? record : kept(record)), stateFolder };
}

/** Has an ended run recover on its own code, as after a crash. Unlike a resume, that retries a `prepare` which throws. */
export function reopened(record: TopologyRecord): TopologyRecord {
  return {
    ...restarted(record),
    wanted: 'active',
    command: record.command + 1,
    workers: [],
    setbacks: [],
    deployment: undefined,
    outcome: undefined,
    remains: undefined,
  };
}

// By whoever finds that JetStream has lost writes.

/** Evicts every process, in a generation later than `lostGeneration`, which some of them may have reached. */
export function recovered(record: TopologyRecord, lostGeneration: number): TopologyRecord {
  const generation = Math.max(record.generation, lostGeneration) + 1;
  return { ...record, workers: record.workers.map(vacated), generation };
}

function vacated(worker: WorkerAssignment): WorkerAssignment {
  return { ...worker, token: undefined, pid: undefined };
}

// Placement and code.

/** Starts a generation with new placements. A process whose slot is still in use keeps its place. */
export function reassigned(record: TopologyRecord, placements: readonly Placement[]): TopologyRecord {
  const current = new Map(record.workers.map((worker) => [slotName(worker), worker]));
  const workers = placements.map(({ supervisor, slot, executors }) => {
    const { token, pid } = current.get(slotName({ supervisor, slot })) ?? {};
    return { supervisor, slot, executors, token, pid };
  });
  return { ...record, workers, generation: record.generation + 1 };
}

/** Plans a move, or redirects the one under way; or makes it at once, if there is nothing to drain. */
export function movePlanned(
  record: TopologyRecord,
  move: NonNullable<TopologyRecord['move']>,
): TopologyRecord {
  const planned = { ...record, move: { ...record.move, ...move } };
  return needsDrain(record) ? planned : moved(planned);
}

export function needsDrain({ started, workers }: TopologyRecord): boolean {
  return started && workers.some(({ token }) => token);
}

/** Carries out the planned move. */
export function moved(record: TopologyRecord): TopologyRecord {
  const { move } = record;
  if (!move) return record;
  if (move.update) return switched(record, move.update, move.workers);
  return { ...reassigned(record, move.workers), move: undefined };
}

/** Has new processes start on other code, and remembers the way back. */
function switched(record: TopologyRecord, version: Version, workers: Placement[]): TopologyRecord {
  const { submission, wantedWorkers, parallelism, release, started, outcome, dropping } = record;
  const dropState = record.deployment?.dropState;
  const placements = record.workers.map(({ supervisor, slot, executors }) => ({
    supervisor,
    slot,
    executors,
  }));
  return {
    ...restarted(record),
    ...version,
    workers,
    autoscale: autoscaleAfresh(record.autoscale),
    started: false,
    setbacks: [],
    outcome: undefined,
    dropping: dropState ? [...(dropping ?? []), ...dropState] : dropping,
    fallback: {
      submission,
      wantedWorkers,
      parallelism,
      release,
      workers: placements,
      started,
      outcome,
      dropping,
    },
  };
}

/** Gives up on code that has not started. After an update the old code runs again; after a resume, none does. */
export function reverted(record: TopologyRecord, error: ErrorReport): TopologyRecord {
  const { fallback, deployment, workers, wanted } = record;
  const { outcome } = fallback!;
  return {
    ...restarted(record),
    ...fallback,
    release: fallback!.release,
    dropping: fallback!.dropping,
    // An ended run lists the slots in which processes may be left.
    ...(outcome && { workers }),
    wanted: outcome?.kind === 'killed' ? 'killed' : wanted,
    fallback: undefined,
    deployment: { ...deployment!, error },
  };
}

function restarted(record: TopologyRecord): TopologyRecord {
  return {
    ...record,
    generation: record.generation + 1,
    move: undefined,
    reached: undefined,
    closing: undefined,
    drained: undefined,
  };
}

// By any worker.

/** Enters a process in its slot, in place of any before it. Undefined if it is there already, or has no slot. */
export function joined(
  record: TopologyRecord | undefined,
  launch: Launch,
  pid: number,
): TopologyRecord | undefined {
  if (record?.submission !== launch.submission || record.outcome || assignmentOf(record, launch))
    return undefined;
  if (!record.workers.some((worker) => sameSlot(worker, launch))) return undefined;
  const workers = record.workers.map((worker) =>
    sameSlot(worker, launch) ? { ...worker, token: launch.token, pid } : worker,
  );
  return { ...record, workers, generation: record.generation + 1 };
}

/** Only a listed process can fail a topology, or an update that has yet to start. */
export function failed(
  record: TopologyRecord | undefined,
  launch: Launch,
  error: ErrorReport,
): TopologyRecord | undefined {
  if (!record || record.outcome || !assignmentOf(record, launch)) return undefined;
  return record.fallback ? reverted(record, error) : { ...record, outcome: { kind: 'failed', error } };
}

/** Starts a generation, which takes every task back to the last checkpoint, and notes why. */
export function rolledBack(
  record: TopologyRecord,
  { stack: _stack, ...cause }: RollbackCause,
): TopologyRecord {
  const isSame = ({ component, hook, since }: Rollback): boolean =>
    cause.attempts > 1 && component === cause.component && hook === cause.hook && since === cause.since;
  const before = record.setbacks.find(isSame);
  const rollback: Rollback = {
    ...cause,
    message: cause.message.slice(0, MAX_MESSAGE_LENGTH),
    checkpoint: record.checkpoint?.stamp[0] ?? 0,
    givenUp: before?.givenUp ?? false,
  };
  const setbacks = [...record.setbacks.filter((other) => other !== before), rollback].slice(-MAX_ROLLBACKS);
  return { ...record, setbacks, generation: record.generation + 1 };
}

/** The rollbacks that keep coming, which `status` shows as stuck. */
export function stuckRollbacks({ setbacks }: TopologyRecord): Rollback[] {
  return setbacks.filter(({ hidden, givenUp }) => !hidden && !givenUp);
}

export function skippable(record: TopologyRecord, ids: readonly string[]): Rollback[] {
  return stuckRollbacks(record).filter(
    (one) => one.tuple !== undefined && one.hook !== 'nextTuple' && ids.includes(stuckId(one)),
  );
}

/** Gives up on the tuples that keep a component rolling back. */
export function skipped(record: TopologyRecord, ids: readonly string[]): TopologyRecord | undefined {
  const stuck = skippable(record, ids);
  if (stuck.length === 0) return undefined;
  const setbacks = record.setbacks.map((rollback) =>
    stuck.includes(rollback) ? { ...rollback, givenUp: true } : rollback,
  );
  return { ...record, setbacks, generation: record.generation + 1 };
}

// By the coordinator.

export type Transition =
  /** Nothing but the latest positions. */
  | { readonly type: 'positions' }
  /** New code is ready everywhere, so there is no way back, and what only the old code had can go. */
  | { readonly type: 'codeAccepted' }
  | { readonly type: 'started' }
  /** Every worker has carried out this command. */
  | { readonly type: 'reached'; readonly command: number }
  /** A new generation stops the work that is left, and has it replayed later. */
  | { readonly type: 'interrupted' }
  | { readonly type: 'moved'; readonly move: string }
  | { readonly type: 'closing'; readonly as: 'completed' | 'killed'; readonly drained?: boolean }
  | { readonly type: 'ended'; readonly outcome: Outcome };

/** Each transition takes the spouts' latest positions along. */
export function advanced(
  record: TopologyRecord,
  transition: Transition,
  positions: readonly StoredPosition[],
): TopologyRecord {
  // While there is old code to fall back on, it might not understand the new code's positions.
  const positioned = (one: TopologyRecord): TopologyRecord =>
    one.fallback ? one : withPositions(one, positions);
  return positioned(applied(positioned(record), transition));
}

function applied(record: TopologyRecord, transition: Transition): TopologyRecord {
  const { generation } = record;
  switch (transition.type) {
    case 'positions':
      return record;
    case 'codeAccepted':
      return {
        ...record,
        positions: startingPositions(record).filter(taskTest(record)),
        started: true,
        fallback: undefined,
      };
    case 'started':
      return { ...record, started: true };
    case 'reached':
      return { ...record, reached: { generation, command: transition.command } };
    case 'interrupted':
      return { ...record, generation: generation + 1 };
    case 'moved':
      // If the move has been called off, the tasks that were released still need a generation to open them.
      return record.move?.id === transition.move ? moved(record) : { ...record, generation: generation + 1 };
    case 'closing':
      return { ...record, closing: transition.as, drained: transition.drained };
    case 'ended':
      return { ...record, outcome: transition.outcome };
  }
}

/** With a `pointer`, this is what commits the checkpoint. */
export function checkpointed(
  record: TopologyRecord,
  checkpoint: number,
  positions: readonly StoredPosition[],
  pointer: CheckpointPointer | undefined = record.checkpoint,
): TopologyRecord {
  const age = (rollback: Rollback): number => checkpoint - rollback.checkpoint;
  const setbacks = record.setbacks
    .filter((rollback) => rollback.hook !== 'nextTuple' && age(rollback) < CHECKPOINTS_REMEMBERED)
    .map((rollback) => (age(rollback) < CHECKPOINTS_SHOWN ? rollback : { ...rollback, hidden: true }));
  return { ...withPositions(record, positions), setbacks, checkpoint: pointer, dropping: undefined };
}

/** The record with these positions in place of those of the same tasks. */
function withPositions(record: TopologyRecord, positions: readonly StoredPosition[]): TopologyRecord {
  const all = [...record.positions, ...positions];
  const byTask = new Map(all.map((position) => [`${position.component}/${position.index}`, position]));
  return { ...record, positions: [...byTask.values()] };
}
