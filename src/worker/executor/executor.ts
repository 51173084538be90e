import type { Tree } from '../acking/acker.js';
import { Alignment } from '../checkpoints/alignment.js';
import type { Participant } from '../checkpoints/participant.js';
import type { Saver } from '../checkpoints/saver.js';
import type { Order } from '../coordination/messages.js';
import type { Layout } from '../layout.js';
import type { Frame } from '../links/frames.js';
import { Links, type LinkScope } from '../links/links.js';
import type { Receiver } from '../links/receiver.js';
import { Stopwatch } from '../metrics/stopwatch.js';
import type { Component } from '../tuples/component.js';
import { Arrival, END } from './arrival.js';
import type { BoltTask } from './bolt-task.js';
import { RateLimit } from './rate-limit.js';
import type { Surroundings } from './surroundings.js';
import type { TaskRunner } from './task-runner.js';
import { Turn } from './turn.js';
import { Wiring } from './wiring.js';

/** With several tasks, a few tuples may wait behind one that is slow, so that the others still get theirs. */
const SHARED_WINDOW = 8;

/**
 * The actor that runs some tasks of one component for one generation, with the acker for the trees they start.
 * Its mailbox only queues tuples; they are executed in bounded turns, so that credit never waits behind data.
 */
export class Executor {
  readonly wiring: Wiring;
  readonly turn: Turn;
  readonly rateLimit: RateLimit | undefined;
  readonly blockedTime = new Stopwatch();
  order: Order;
  /** The last step it has carried out, and whether it then had no tree pending. */
  passed = { step: 0, clean: false };

  private readonly component: Component;
  private readonly links: Links;
  private readonly ackerLinks: Links;
  private readonly upstream: readonly Receiver[];
  private readonly downstream: readonly number[];
  private readonly tasksById: ReadonlyMap<number, TaskRunner>;
  private readonly lastSeen: number[];
  /** The links with tuples waiting here, which are owed credit as those are taken. */
  private readonly feeding = new Map<Receiver, number>();
  private readonly alignment: Alignment;
  private checkpointed = 0;
  private runnable: TaskRunner[] = [];
  private scheduled = false;
  private closed = false;

  constructor(
    scope: LinkScope,
    layout: Layout,
    readonly tasks: readonly TaskRunner[],
    /** How many assigned executors it stands for. */
    folded: number,
    private readonly surroundings: Surroundings,
    /** Set in a checkpointed topology, whose tasks are all Participants. */
    private readonly saver: Saver | undefined,
  ) {
    const { clock } = surroundings.platform;
    const { id, component } = tasks[0]!;
    const { built } = (this.component = component);
    const concurrency = folded * (built.kind === 'bolt' ? built.concurrency : 1);
    this.links = new Links(scope, id, tasks.length > 1 ? concurrency + SHARED_WINDOW : concurrency, {
      frame: (frame, receiver) => this.receive(frame, receiver),
      credit: (peer) => this.credited(peer),
    });
    this.ackerLinks = new Links(scope, -id, 1, {
      frame: (frame) => {
        if (frame.kind === 'acks') this.wiring.acker.apply(frame);
        if (built.kind === 'spout') for (const { meter } of tasks) meter.timeTrees();
      },
    });
    this.wiring = new Wiring(id, component, layout, this.links, surroundings);
    this.turn = new Turn(clock, surroundings.activity);
    this.order = { generation: scope.generation, step: 0, mode: 'wait' };
    if (built.rate !== undefined) {
      const share = tasks.length / component.taskIds.length;
      this.rateLimit = new RateLimit(built.rate * share, clock, () => this.schedule());
    }

    const senders = component.inputs.flatMap(({ spec }) => layout.executorsOf(spec.from));
    const readers = component.streams.flatMap(({ subscriptions }) =>
      subscriptions.flatMap(({ taskIds }) => taskIds),
    );
    this.upstream = [...new Set(senders)].map((executor) => this.links.receiverFrom(executor));
    this.downstream = [...new Set(readers.map((task) => layout.executorOf(task)))];
    this.alignment = new Alignment(this.upstream.length);
    this.tasksById = new Map(tasks.map((task) => [task.id, task]));
    this.lastSeen = new Array<number>(component.taskIds.at(-1)! + 1).fill(END);
    for (const task of tasks) task.attach(this);
  }

  /** Whether a link downstream is out of credit. */
  get blocked(): boolean {
    return this.wiring.outbox.blockedLinks > 0;
  }

  /** Whether a task may begin another call. */
  get hasRoom(): boolean {
    return !this.turn.over && !this.blocked && (this.rateLimit === undefined || this.rateLimit.allows());
  }

  follow(order: Order): void {
    this.order = order;
    for (const task of this.tasks) this.wake(task);
  }

  /** Gives the task a turn soon. What has been sent meanwhile is flushed then, too. */
  wake(task: TaskRunner): void {
    if (!task.queued) {
      task.queued = true;
      this.runnable.push(task);
    }
    this.schedule();
  }

  /** After an await: lets the task go on at once if the turn has time left, which keeps batches large. */
  resume(task: TaskRunner, now: number): void {
    this.wake(task);
    const callsBefore = this.turn.calls;
    task.beginStint(now);
    if (!this.turn.over) task.run(this);
    // Most often it has only begun the next call to await, which is timed from `now` when it ends.
    const worked = this.turn.calls > callsBefore + 1 || task.meter.stintExecuted;
    task.endStint(worked ? this.surroundings.platform.clock.monotonic() : now);
  }

  /** Gives one of its tasks a tuple from outside the graph, as the root of a tree. */
  inject(task: TaskRunner, input: number, tuple: unknown, tree: Tree | undefined): void {
    const { stream, width } = this.component.inputs[input]!;
    const { values, weight } = stream.capture(tuple, task.id);
    this.wiring.sendToSelf(
      task.id,
      input,
      { weight, values: Array.from({ length: width }, (_, i) => values[i]) },
      tree,
    );
    this.schedule();
  }

  close(): void {
    this.closed = this.turn.over = true;
    this.blockedTime.set(this.surroundings.platform.clock.monotonic(), 0);
    this.links.close();
    this.ackerLinks.close();
    for (const task of this.tasks) task.detach();
    this.wiring.close();
  }

  private receive(frame: Frame, receiver: Receiver): void {
    if (this.saver && this.alignment.keeps(frame, receiver)) {
      if (frame.kind === 'barrier') this.schedule();
    } else if (frame.kind === 'mark') {
      receiver.wave = frame.wave;
      this.schedule();
    } else if (frame.kind === 'tuples') {
      const arrival = new Arrival(frame, receiver, this.component.inputs);
      arrival.deal(this.lastSeen, (id, first) =>
        (this.tasksById.get(id) as BoltTask).enqueue(arrival, first),
      );
      this.feeding.set(receiver, (this.feeding.get(receiver) ?? receiver.tuplesTaken) + arrival.count);
    }
  }

  private credited(peer: number): void {
    const wasBlocked = this.blocked;
    this.wiring.outbox.credited(peer);
    if (!wasBlocked || this.blocked) return;
    this.blockedTime.set(this.surroundings.platform.clock.monotonic(), 0);
    this.schedule();
  }

  schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.surroundings.platform.clock.soon(this.takeTurn);
  }

  private readonly takeTurn = (): void => {
    this.scheduled = false;
    if (this.closed) return;
    const now = this.runTasks();
    if (this.closed) return;
    if (this.turn.runsOn(now, this.runnable.length > 0 && !this.blocked)) return this.schedule();
    this.wiring.flush();
    this.grantCredit();
    if (this.saver) this.passBarrier(this.saver);
    if (this.passed.step < this.order.step) this.carryOut(this.order);
    if (this.turn.over && this.runnable.length > 0) this.schedule();
  };

  /** Round-robin: a task that got to make a call goes behind those that did not. Returns the time. */
  private runTasks(): number {
    const { clock } = this.surroundings.platform;
    let now = clock.monotonic();
    this.turn.begin(now);
    const tasks = this.runnable;
    const served: TaskRunner[] = [];
    this.runnable = [];
    for (const task of tasks) {
      const callsBefore = this.turn.calls;
      task.queued = false;
      task.meter.endQuickRun();
      task.beginStint(now);
      const wantsMore = task.run(this);
      if (this.turn.calls > callsBefore) now = clock.monotonic();
      task.endStint(now);
      // It has woken itself, which must not put it ahead of those still to come.
      if (task.queued) this.runnable.splice(this.runnable.lastIndexOf(task), 1);
      else if (!wantsMore) continue;
      task.queued = true;
      (this.turn.calls > callsBefore ? served : this.runnable).push(task);
    }
    this.runnable.push(...served);
    this.blockedTime.set(now, Number(this.blocked));
    return now;
  }

  private grantCredit(): void {
    for (const [receiver, received] of this.feeding) {
      this.links.grantIfOwed(receiver);
      if (receiver.tuplesTaken === received) this.feeding.delete(receiver);
    }
  }

  /** A barrier passes once it has come on every link, and the tasks are done with all that came before it. */
  private passBarrier(saver: Saver): void {
    const { begun = 0, committed = 0 } = saver.order ?? {};
    if (
      begun === committed ||
      begun === this.checkpointed ||
      !this.alignment.aligned ||
      this.feeding.size > 0
    )
      return;
    const tasks = this.tasks as readonly (TaskRunner & Participant)[];
    if (tasks.filter((task) => !task.readyForBarrier()).length > 0) return;
    this.checkpointed = begun;
    saver.save(tasks);
    if (this.closed) return;
    this.sendToAll({ kind: 'barrier' });
    this.alignment.release((frame, receiver) => this.receive(frame, receiver));
  }

  private sendToAll(frame: Frame): void {
    for (const executor of this.downstream) this.links.send(this.links.senderTo(executor), frame);
  }

  /** A wave passes once its mark has come on every link and the tasks have nothing left to do for it. */
  private carryOut({ mode, step }: Order): void {
    const wave = mode === 'drain' || mode === 'end';
    if (wave && (this.feeding.size > 0 || this.upstream.some((receiver) => receiver.wave < step))) return;
    // Every task is asked, since asking is what has it flush and finish.
    if (this.tasks.filter((task) => !task.settle(this.order)).length > 0) return;
    if (wave) this.sendToAll({ kind: 'mark', wave: step });
    this.passed = { step, clean: this.wiring.acker.pending === 0 && this.tasks.every((task) => task.clean) };
    this.surroundings.progressed();
  }
}
