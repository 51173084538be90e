import { quote } from '../../api/names.js';
import type { Held, Origin, Output } from '../../api/output.js';
import type { Task } from '../../api/task.js';
import { Child } from './child.js';
import { addressingOf, emitOf } from './emit.js';
import type { Launch } from './launch.js';
import { Pace } from './pace.js';
import type { ChildMessage } from './wire.js';

const HEARTBEAT_MS = 1000;
const EMITS_BEFORE_PAUSE = 1000;
const MAX_GIVEN = 1_000_000;
const SYSTEM = { comp: '__system', task: -1 };
/** Some children ack these, or anchor to them. */
const [HEARTBEAT_ID, TICK_ID] = ['-1', '-2'];

export type Out = Output<never, Record<string, Record<string, unknown>>>;

interface Given {
  readonly held: Held;
  readonly values: readonly unknown[];
}

/** A bolt's conversation with one child, which holds the tuples that it has been given until it answers for them. */
export class BoltChild {
  readonly child: Child;
  private readonly given = new Map<string, Given>();
  private readonly pace = new Pace();
  /** That of a call that has returned, since the child speaks when it likes. */
  private out: Out | undefined;
  private count = 0;
  private emits = 0;
  private beatAt = performance.now();
  private waiting: (() => void)[] = [];

  constructor(
    task: Task,
    private readonly launch: Launch,
    /** Counts a failure of the tuple with these values, and says whether to give up on it. */
    private readonly givesUp: (values: readonly unknown[]) => boolean,
  ) {
    this.child = new Child(task, launch, {
      heard: (message) => this.heard(message),
      owesAnswer: () => this.owesAnswer(),
    });
    const replayAll = (error: Error): void => {
      if (!task.signal.aborted) {
        task.report(error.message);
        for (const { held } of this.given.values()) this.out!.fail(error.message, held);
      }
      this.given.clear();
    };
    // Whoever awaits the start reports a failure of it.
    void this.child.started
      .then(
        () => this.child.ended.then(replayAll),
        () => {},
      )
      .then(() => this.wake());
  }

  get hasRoom(): boolean {
    return !this.child.isOver && !this.pace.isFull;
  }

  give(values: readonly unknown[], { component, stream, task = -1 }: Origin, out: Out): void {
    const id = String(++this.count);
    this.out = out;
    this.given.set(id, { held: out.hold(), values });
    this.child.send({ id, comp: component, stream, task, tuple: values });
    if (this.given.size > MAX_GIVEN) this.child.kill(`has neither acked nor failed over ${MAX_GIVEN} tuples`);
    if (this.pace.count()) this.beat();
  }

  tick(seconds: number, out: Out): void {
    this.out = out;
    this.child.send({ id: TICK_ID, ...SYSTEM, stream: '__tick', tuple: [seconds] });
  }

  /** Resolves once the child has dealt with all that it has been sent, or is over. */
  async catchUp(): Promise<void> {
    this.beat();
    while (this.pace.unanswered > 0 && !this.child.isOver) await this.change();
  }

  /** Resolves at its next answer to a heartbeat, or its end. */
  change(): Promise<void> {
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  private wake(): void {
    for (const resolve of this.waiting.splice(0)) resolve();
  }

  private beat(): void {
    this.beatAt = performance.now();
    this.pace.mark(this.beatAt);
    this.child.send({ id: HEARTBEAT_ID, ...SYSTEM, stream: '__heartbeat', tuple: [] });
  }

  private owesAnswer(): boolean {
    if (this.pace.unanswered === 0 && performance.now() - this.beatAt >= HEARTBEAT_MS) this.beat();
    return this.pace.unanswered > 0;
  }

  private heard(message: ChildMessage): void {
    const { command } = message;
    if (command === 'emit') return this.emit(message);
    if (command !== 'sync' && command !== 'ack' && command !== 'fail')
      throw new Error(`sent the unknown command ${quote(command)}`);
    const id = String(message.id);
    if (command === 'sync' || id === HEARTBEAT_ID) {
      this.pace.answered(performance.now());
      return this.wake();
    }
    const given = this.given.get(id);
    this.given.delete(id);
    if (!given) return;
    const reason = this.child.lastError || 'the child failed it';
    if (command === 'ack') this.out!.ack(given.held);
    else if (this.givesUp(given.values)) this.out!.reject(reason, given.held);
    else this.out!.fail(reason, given.held);
  }

  private emit(message: ChildMessage): void {
    const { out, child } = this;
    if (!out) throw new Error('emitted before it had been sent any tuple');
    const emit = emitOf(message, this.launch);
    const ids = [message.anchors ?? []]
      .flat()
      .map(String)
      .filter((id) => id !== HEARTBEAT_ID && id !== TICK_ID);
    const anchors = ids.map((id) => {
      const given = this.given.get(id);
      if (!given) throw new Error('anchored to a tuple that it had acked or failed (emit first)');
      return given.held;
    });
    out.emitTo(emit.stream, emit.tuple, { ...addressingOf(emit, child), anchors });
    if (++this.emits % EMITS_BEFORE_PAUSE === 0) child.pauseUntil(out.ready());
  }
}
