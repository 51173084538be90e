import { quote, Semaphore, type Addressing } from '../../toolkit.js';
import { spout, type NoStreams, type Spout, type SpoutOutput, type Task } from '../../api/index.js';
import { Child } from './child.js';
import { addressingOf, emitOf, EMITS_BEFORE_PAUSE, type Emit } from './emit.js';
import { launchOf, type Launch, type ShellOptions } from './launch.js';
import { Restarts } from './restarts.js';
import type { ChildMessage } from './wire.js';

const MAX_PARKED = 100_000;

/** A tuple that a child emitted. With an id, that child is told what becomes of it. */
interface Sent {
  readonly child: Child;
  readonly id: unknown;
  readonly emit: Emit;
}

type Out = SpoutOutput<never, Record<string, Record<string, unknown>>, Sent>;
type Outcome = { readonly command: 'ack' | 'fail'; readonly sent: Sent };

/** A spout whose work is done by a program that speaks Storm's multilang protocol: one process for each task. */
export function shellSpout<Tuple = Record<string, unknown>, Streams = NoStreams>(
  options: ShellOptions<Tuple, Streams>,
): Spout<Tuple, Streams> {
  const launch = launchOf('shellSpout', options);
  const definition = spout({
    rewindable: false,
    open: (task) => new SpoutShell(task, launch).open(),
    activate: (shell) => shell.activate(),
    nextTuple: (out, shell) => shell.next(out),
    ack: (sent: Sent, shell) => shell.note({ command: 'ack', sent }),
    fail: (sent: Sent, shell) => shell.note({ command: 'fail', sent }),
    deactivate: (shell) => shell.deactivate(),
    close: (shell) => shell.close(),
  });
  return { ...definition, fields: launch.fields, streams: launch.streams } as Spout<Tuple, Streams>;
}

/**
 * One task's succession of children. A child may emit in answer to any command, and a spout only in `nextTuple`,
 * so while the task is active its acks and fails wait for that.
 */
class SpoutShell {
  private child!: Child;
  private readonly restarts = new Restarts();
  private outcomes: Outcome[] = [];
  /** Emitted outside `nextTuple`, or failed after the child that would have emitted them again had gone. */
  private readonly parked: Sent[] = [];
  private active = false;
  private childIsActive = false;
  private out: Out | undefined;
  private emits = 0;
  private onSync: (() => void) | undefined;
  /** The protocol has one command under way at a time. */
  private readonly turns = new Semaphore(1);

  constructor(
    private readonly task: Task,
    private readonly launch: Launch,
  ) {}

  async open(): Promise<this> {
    await this.start();
    return this;
  }

  activate(): void {
    this.active = true;
  }

  next(out: Out): Promise<void> {
    return this.turns.run(async () => {
      if (this.child.isOver) await this.start();
      this.out = out;
      try {
        if (this.active && !this.childIsActive) await this.setActive(true);
        await this.tellOutcomes();
        for (const sent of this.parked.splice(0)) this.emit(sent, out, { task: sent.emit.task });
        if (this.active) await this.ask({ command: 'next', id: '' });
      } finally {
        this.out = undefined;
      }
    });
  }

  note(outcome: Outcome): unknown {
    this.outcomes.push(outcome);
    return this.active ? undefined : this.turns.run(() => this.tellOutcomes());
  }

  deactivate(): Promise<void> {
    this.active = false;
    return this.turns.run(async () => {
      await this.tellOutcomes();
      if (this.childIsActive) await this.setActive(false);
    });
  }

  close(): Promise<void> {
    return this.child.stop();
  }

  private async start(): Promise<void> {
    const { task } = this;
    await this.child?.ended;
    await this.restarts.pause(task.signal);
    const child = new Child(task, this.launch, {
      onMessage: (message) => this.onMessage(message),
      owesAnswer: () => this.onSync !== undefined,
    });
    this.child = child;
    this.childIsActive = false;
    await child.started;
    void child.ended.then((error) => {
      if (!task.signal.aborted) task.report(error.message);
      this.synced();
    });
  }

  private setActive(active: boolean): Promise<void> {
    this.childIsActive = active;
    return this.ask({ command: active ? 'activate' : 'deactivate', id: '' });
  }

  private async tellOutcomes(): Promise<void> {
    for (const { command, sent } of this.outcomes.splice(0)) {
      if (!sent.child.isOver) await this.ask({ command, id: sent.id });
      if (sent.child.isOver && command === 'fail') this.parked.push({ ...sent, id: undefined });
    }
  }

  /** Resolves at the child's `sync`, or its end. */
  private ask(command: object): Promise<void> {
    if (this.child.isOver) return Promise.resolve();
    this.child.send(command);
    return new Promise((resolve) => (this.onSync = resolve));
  }

  private synced(): void {
    this.onSync?.();
    this.onSync = undefined;
  }

  private onMessage(message: ChildMessage): void {
    const { child, out } = this;
    if (message.command === 'sync') return this.synced();
    if (message.command !== 'emit') throw new Error(`sent the unknown command ${quote(message.command)}`);
    const emit = emitOf(message, this.launch);
    const sent = { child, id: message.id ?? undefined, emit };
    if (out) {
      this.emit(sent, out, addressingOf(emit, child));
      if (++this.emits % EMITS_BEFORE_PAUSE === 0) child.pauseUntil(out.ready());
    } else {
      if (this.parked.push(sent) > MAX_PARKED)
        throw new Error(`emitted over ${MAX_PARKED} tuples when it had not been asked for any`);
      // Where it goes is not known yet, and the child cannot wait.
      if (emit.wantsTargets) child.send([]);
    }
  }

  private emit(sent: Sent, out: Out, addressing: Addressing): void {
    const { emit, id } = sent;
    out.emitTo(emit.stream, emit.tuple, { ...addressing, id: id === undefined ? undefined : sent });
  }
}
