import type { SpoutOutput } from '../../api/output.js';
import type { Spout } from '../../api/spout.js';
import type { Task } from '../../api/task.js';
import { hooksThrough } from '../../api/wrapped-spout.js';
import type { Calls } from '../testing/calls.js';
import type { Pace } from './plan.js';

/** The runtime waits up to this long before it polls a quiet spout again, which the pace must make up for. */
const SLACK_MS = 50;

type AnyOutput = SpoutOutput<unknown, Record<string, unknown>>;

interface Self {
  readonly task: Task;
  readonly own: unknown;
  count: number;
}

/** A spout's position, and the number of tuples before it. */
interface Counted {
  readonly at: unknown;
  readonly count: number;
}

/** Spreads one spout's tuples over simulated time, so that checkpoints and faults fall among them, and counts them. */
export class Pacer {
  private nextAt: number | undefined;

  constructor(
    private readonly pace: Pace | undefined,
    private readonly calls: Calls,
    /** Called for each tuple, with the number that its task has emitted. */
    private readonly onEmit: (index: number, count: number) => void,
  ) {}

  applyTo(spout: Spout): Spout {
    const own = (self: unknown): unknown => (self as Self).own;
    return {
      ...spout,
      ...hooksThrough(spout, own),
      open: async (task): Promise<Self> => {
        const { at, count = 0 } = (task.position ?? {}) as Partial<Counted>;
        // With a rate, a spout emits one tuple in each call.
        const rate = this.pace?.gapMs ? 1000 / this.pace.gapMs : undefined;
        return { task, count, own: await spout.open?.({ ...task, position: at, rate }) };
      },
      nextTuple: (out, self) =>
        this.isDue(self as Self) ? spout.nextTuple(this.counting(out, self as Self), own(self)) : undefined,
      position: spout.position && ((self) => counted(spout.position!(own(self)), (self as Self).count)),
      // It tells the source what has been read, as by committing a Kafka group's offsets.
      processed: undefined,
    };
  }

  private isDue({ task }: Self): boolean {
    if (!this.pace) return true;
    const now = task.now();
    this.nextAt = Math.max(this.nextAt ?? now + this.pace.delayMs, now - SLACK_MS);
    return this.nextAt <= now;
  }

  private counting(out: AnyOutput, self: Self): AnyOutput {
    const count = (): void => {
      if (this.pace) this.nextAt! += this.pace.gapMs;
      this.onEmit(self.task.index, ++self.count);
    };
    return this.calls.queuingForRoom(out, {
      emit: (tuple, options) => (count(), out.emit(tuple, options)),
      emitTo: (stream, tuple, options) => (count(), out.emitTo(stream, tuple, options)),
      reject: (reason, record) => (count(), out.reject(reason, record)),
    });
  }
}

function counted(at: unknown, count: number): Counted | Promise<Counted> {
  return at instanceof Promise ? at.then((at: unknown) => ({ at, count })) : { at, count };
}
