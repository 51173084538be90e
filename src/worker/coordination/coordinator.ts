import { backoff } from '../../actors/backoff.js';
import { Routine } from '../../actors/routine.js';
import type { Cluster } from '../../cluster/cluster.js';
import { reportOf } from '../../cluster/error-report.js';
import {
  CLOSE_LIMIT_MS,
  moved,
  startingPositions,
  taskTest,
  type Outcome,
  type TopologyRecord,
} from '../../cluster/topology-record.js';
import { sleep } from '../../platform/clock.js';
import { messageOf } from '../../platform/errors.js';
import { Checkpointer, type CheckpointPlan } from '../checkpoints/checkpointer.js';
import type { Surroundings } from '../executor/surroundings.js';
import { FencedRecord } from './fenced-record.js';
import { goalOf, type Goal } from './goal.js';
import { Orders, type Instruction } from './orders.js';
import type { Roll } from './roll.js';

const STORE_POSITIONS_MS = 1000;
/** What the checkpoint after a drain is given, even if the drain has used up its limit. */
const LAST_CHECKPOINT_MS = 5000;

export interface Plan {
  /** The ranks of the bolts that have something to do at the end of input, in order. */
  readonly finishers: readonly number[];
  readonly checkpoints: CheckpointPlan | undefined;
}

/** Unwinds the pursuit of a goal that is no longer the goal. */
class Superseded extends Error {}

/**
 * Leads one generation's workers through starting, draining, finishing and closing, and stores their
 * positions. It lives in the first worker, keeps nothing that the next generation needs, and fences its writes.
 */
export class Coordinator {
  private readonly generation: number;
  private readonly roll: Roll;
  private readonly storing: Routine;
  private readonly checkpointer: Checkpointer | undefined;
  private readonly orders: Orders;
  private readonly fenced: FencedRecord;
  private pursued = '';
  private flowed = false;
  private paused = false;
  private stopped = false;
  private onNews: (() => void) | undefined;

  constructor(
    private readonly cluster: Cluster,
    private record: TopologyRecord,
    private readonly plan: Plan,
    private readonly fail: Surroundings['fail'],
  ) {
    this.generation = record.generation;
    this.orders = new Orders(cluster, record, (report) => {
      this.checkpointer?.hear(report);
      this.onNews?.();
    });
    this.roll = this.orders.roll;
    this.fenced = new FencedRecord(cluster, record, this.roll);
    this.storing = new Routine(cluster, 'store positions', STORE_POSITIONS_MS, () =>
      this.fenced.storePositions(this.record),
    );
    if (plan.checkpoints && !record.closing) {
      this.checkpointer = new Checkpointer(cluster, record, plan.checkpoints, {
        roll: this.roll,
        commit: (change) => this.fenced.commit(change, true),
      });
      this.checkpointer.run().catch((error: unknown) => this.stopped || fail(reportOf(error)));
    } else this.storing.nudge();
    // Reports sent before this actor existed are lost; any order has them sent again.
    this.orders.issue({ mode: 'wait' });
    void this.lead();
  }

  update(record: TopologyRecord): void {
    this.record = record;
    this.onNews?.();
  }

  stop(): void {
    this.stopped = true;
    this.orders.stop();
    this.fenced.stop();
    void this.storing.stop();
    this.checkpointer?.stop();
    this.onNews?.();
  }

  private async lead(): Promise<void> {
    while (!this.stopped) {
      this.pursued = this.purpose;
      try {
        await this.pursue(this.goal);
        await this.until(() => false);
      } catch (error) {
        if (!(error instanceof Superseded))
          return this.fail({ message: `could not store progress: ${messageOf(error)}` });
      }
    }
  }

  private async pursue(goal: Goal): Promise<void> {
    const { command, drainLimitMs, move, closing } = this.record;
    const reached = { generation: this.generation, command };
    const deadline = this.cluster.clock.monotonic() + drainLimitMs;
    this.checkpointer?.pause();
    switch (goal) {
      case 'run':
        await this.start();
        await this.carryOut({ mode: 'run' });
        this.checkpointer?.resume();
        return this.write({ reached });

      case 'complete':
        await this.start();
        // Even spouts that had ended before this generation are activated, and their trees replayed.
        await this.carryOut({ mode: 'run' });
        await this.write({ reached });
        await this.drain({ mode: 'end' }, Infinity);
        await this.commit((record) => (this.record = record));
        // An update that was accepted before the end of input was stored may bring more, so nothing finishes.
        await this.until(() => true);
        for (const finishThrough of this.plan.finishers)
          await this.drain({ mode: 'end', finishThrough }, Infinity);
        return this.write({ closing: 'completed' });

      case 'pause':
        await this.until(() => this.ready);
        await this.settle();
        // A new generation stops the work that is left, and has it replayed later.
        if (this.flowed && !(await this.drain({ mode: 'drain' }, deadline))) {
          return this.write({ generation: this.generation + 1 });
        }
        await this.carryOut({ mode: 'pause' });
        this.flowed = false;
        this.paused = true;
        return this.write({ reached });

      case 'move':
        if (await this.until(() => this.ready, deadline)) await this.drain({ mode: 'drain' }, deadline);
        await this.write({});
        await this.release(move!.id);
        // If the move has been called off, the tasks that were released still need a generation to open them.
        return this.commit((record) =>
          record.move?.id === move!.id
            ? moved(this.fenced.positioned(record))
            : { ...record, generation: this.generation + 1 },
        );

      case 'kill': {
        const drained = this.flowed
          ? await this.drain({ mode: 'drain' }, deadline)
          : (await this.writeOwed(deadline)) && this.paused;
        return this.write({ closing: 'killed', drained });
      }

      case 'close':
        // Each worker times its own closing. One that is silent may only be cut off, which fails nothing.
        await this.until(
          () => this.roll.all(({ closed }) => closed),
          closing === 'killed' ? this.cluster.clock.monotonic() + CLOSE_LIMIT_MS : Infinity,
        );
        return this.write({ outcome: this.outcome(closing!) });
    }
  }

  /** Before anything flows, every worker is ready and the first positions are stored. */
  private async start(): Promise<void> {
    await this.until(() => this.ready);
    const rewound = this.record.fallback && this.record.deployment?.rewind;
    await this.settle();
    if (!this.record.checkpoint || rewound) await this.checkpoint(Infinity);
    if (!this.record.started) await this.write({ started: true });
    const attempts = Math.max(
      0,
      ...this.record.setbacks.map((setback) => (setback.givenUp ? 0 : setback.attempts)),
    );
    if (attempts > 0)
      await this.until(() => false, this.cluster.clock.monotonic() + backoff(attempts, 10, 2000));
    this.flowed = true;
  }

  /** New code is ready everywhere, so there is no way back, and what only the old code had can go. */
  private async settle(): Promise<void> {
    if (!this.record.fallback) return;
    await this.commit((record) => {
      const positions = startingPositions(record).filter(taskTest(record));
      return { ...record, positions, started: true, fallback: undefined };
    });
  }

  /**
   * Sends waves of marks through the graph until one finds no tree pending anywhere. One wave is not enough:
   * it makes bolts flush, which may emit or fail tuples behind it. False if the deadline came first.
   */
  private async drain(order: Instruction, deadline: number): Promise<boolean> {
    for (let waves = 1; await this.carryOut(order, deadline); waves++) {
      if (this.roll.all(({ clean }) => clean)) return this.lastCheckpoint(deadline);
      await sleep(this.cluster.clock, backoff(waves, 1, 100));
    }
    return false;
  }

  /** A worker whose record shows another move ignores the order, so then there is nothing to wait for. */
  private async release(move: string): Promise<void> {
    const step = this.orders.issue({ mode: 'release', move });
    await this.until(
      () => this.record.move?.id !== move || this.orders.isDone(step),
      this.cluster.clock.monotonic() + CLOSE_LIMIT_MS,
    );
  }

  /** In a checkpointed topology, takes a checkpoint and waits for the sinks to write what it holds. */
  private async checkpoint(deadline: number): Promise<boolean> {
    const { checkpointer } = this;
    if (!checkpointer) return true;
    const number = checkpointer.request();
    const limit = Math.max(deadline, this.cluster.clock.monotonic() + LAST_CHECKPOINT_MS);
    return this.until(() => checkpointer.isWritten(number), limit);
  }

  /** The second checkpoint notes that the first one's batches are written, so that a resume offers none again. */
  private async lastCheckpoint(deadline: number): Promise<boolean> {
    return (await this.checkpoint(deadline)) && this.checkpoint(deadline);
  }

  /** Where nothing has flowed, waits for the sinks to write what the last checkpoint holds, and notes that they have. */
  private async writeOwed(deadline: number): Promise<boolean> {
    if (!(await this.until(() => this.owesNothing, deadline))) return false;
    return !this.record.checkpoint || this.record.fallback !== undefined || this.checkpoint(deadline);
  }

  private carryOut(order: Instruction, deadline = Infinity): Promise<boolean> {
    const step = this.orders.issue(order);
    return this.until(() => this.orders.isDone(step), deadline);
  }

  private async until(holds: () => boolean, deadline = Infinity): Promise<boolean> {
    const { clock } = this.cluster;
    let late = clock.monotonic() >= deadline;
    const cancel =
      deadline === Infinity || late
        ? undefined
        : clock.after(deadline - clock.monotonic(), () => {
            late = true;
            this.onNews?.();
          });
    try {
      for (;;) {
        // Tasks that have been released can only be seen through to the next generation.
        const superseded =
          this.purpose !== this.pursued && (this.orders.mode !== 'release' || this.record.closing);
        if (this.stopped || superseded) throw new Superseded();
        if (holds()) return true;
        if (late || (deadline !== Infinity && this.heldUp)) return false;
        await new Promise<void>((resolve) => (this.onNews = resolve));
      }
    } finally {
      cancel?.();
    }
  }

  private get ready(): boolean {
    return this.roll.all(({ ready }) => ready);
  }

  /** After a recovery, sinks have yet to write what the last checkpoint holds. */
  private get owesNothing(): boolean {
    const { checkpoint } = this.record;
    return !checkpoint || !this.checkpointer || this.checkpointer.isWritten(checkpoint.stamp[0]);
  }

  /** Whether the drain for an update waits on a call that only the new code can mend. */
  private get heldUp(): boolean {
    return (
      this.orders.mode !== 'release' &&
      this.pursued.startsWith('move') &&
      this.roll.each(({ stuck }) => stuck).includes(true)
    );
  }

  private get goal(): Goal {
    return goalOf(
      this.record,
      this.roll.all(({ ready, ended }) => ready && ended),
    );
  }

  /** Changes whenever the goal has to be pursued afresh. */
  private get purpose(): string {
    return `${this.goal} ${this.record.command} ${this.record.move?.id}`;
  }

  /** A sink may do its last writing as it closes, so a run has not completed unless that went well. */
  private outcome(kind: 'completed' | 'killed'): Outcome {
    const error = this.roll.each(({ closed }) => closed?.error).find(Boolean);
    return kind === 'completed' && error ? { kind: 'failed', error } : { kind };
  }

  /** Writes these members, and the latest positions. */
  private write(members: Partial<TopologyRecord>): Promise<void> {
    return this.commit((record) => ({ ...record, ...members }));
  }

  private async commit(change: (record: TopologyRecord) => TopologyRecord): Promise<void> {
    // Its generation is over, or this very write has ended it. The worker will stop it.
    if (!(await this.fenced.commit(change, false))) await this.until(() => false);
  }
}
