import type { Answer } from '../../actors/actor-system.js';
import type { WorkerRequest } from '../../cluster/messages/worker-requests.js';
import { codecOf, type StreamCodec } from '../codec/stream-codec.js';
import type { Delivery, ExecutorDelivery } from '../delivery/delivery.js';
import { destinationOf, type Frame } from '../links/frames.js';
import { END, InboundBatch } from '../links/inbox.js';
import { Links, type LinkScope, type Receiver } from '../links/links.js';
import { Outbox } from '../links/outbox.js';
import { Stopwatch } from '../metrics/stopwatch.js';
import type { Component } from '../model/component.js';
import type { WorkerContext } from '../model/context.js';
import type { Layout } from '../model/layout.js';
import { NOT_RUNNING, spoutsRun, type Order } from '../model/messages.js';
import { untilDiskFault } from '../state/log/folder.js';
import { RateLimit } from './rate-limit.js';
import type { TaskExecutor, TaskRunner } from './task-runner.js';
import { FOLDING_MS, Turn } from './turn.js';

/** With several tasks, a few tuples may wait behind one that is slow, so that the others still get theirs. */
const SHARED_WINDOW = 8;

/**
 * The actor that runs some tasks of one component for one generation. Its mailbox only queues tuples. They are
 * executed in bounded turns, so that acks and credit never wait behind data.
 */
export class Executor implements TaskExecutor {
  readonly id: number;
  readonly component: Component;
  readonly links: Links;
  readonly outbox: Outbox;
  readonly upstream: readonly Receiver[];
  readonly turn: Turn;
  readonly rateLimit: RateLimit | undefined;
  readonly blockedTime = new Stopwatch();
  order: Order;
  runsSpouts = false;
  /** The last step that it has carried out, and whether it then had nothing pending. */
  passed = { step: 0, clean: false };
  closed = false;

  private readonly delivery: ExecutorDelivery;
  private readonly downstream: readonly number[];
  private readonly codecs: readonly StreamCodec[];
  private readonly tasksById: ReadonlyMap<number, TaskRunner>;
  private readonly lastSeen: number[];
  /** The links with tuples waiting here, each with the count at which all those will have been taken. */
  private readonly feeding = new Map<Receiver, number>();
  private runnable: TaskRunner[] = [];
  private scheduled = false;

  constructor(
    scope: LinkScope,
    readonly layout: Layout,
    readonly tasks: readonly TaskRunner[],
    /** How many assigned executors it stands for. */
    folded: number,
    private readonly context: WorkerContext,
    delivery: Delivery,
  ) {
    const { clock, random } = context.platform;
    const id = (this.id = tasks[0]!.id);
    const component = (this.component = tasks[0]!.component);
    const { built, inputs, streams, taskIds } = component;
    const concurrency = folded * (built.kind === 'bolt' ? built.concurrency : 1);
    this.links = new Links(scope, id, tasks.length > 1 ? concurrency + SHARED_WINDOW : concurrency, {
      frame: (frame, receiver) => this.receive(frame, receiver),
      credit: (peer) => this.credited(peer),
    });
    this.outbox = new Outbox(id, component, layout, this.links, random, context.onSend);
    this.turn = new Turn(
      clock,
      context.activity,
      built.kind === 'spout' && built.spec.steps ? FOLDING_MS : undefined,
    );
    this.order = { type: 'order', generation: scope.generation, step: 0, mode: 'wait' };
    if (built.rate !== undefined)
      this.rateLimit = new RateLimit((built.rate * tasks.length) / taskIds.length, clock, () =>
        this.schedule(),
      );

    const senders = inputs.flatMap(({ spec }) => layout.executorsOf(spec.from));
    const readers = streams.flatMap(({ subscriptions }) => subscriptions.flatMap((reader) => reader.taskIds));
    this.upstream = [...new Set(senders)].map((executor) => this.links.receiverFrom(executor));
    this.downstream = [...new Set(readers.map((task) => layout.executorOf(task)))];
    this.codecs = inputs.map(({ stream }) => codecOf(stream));
    this.tasksById = new Map(tasks.map((task) => [task.id, task]));
    this.lastSeen = new Array<number>(taskIds.at(-1)! + 1).fill(END);
    this.delivery = delivery.forExecutor(this);
    for (const task of tasks) task.attach(this);
  }

  get blocked(): boolean {
    return this.outbox.blockedLinks > 0;
  }

  get hasRoom(): boolean {
    return !this.turn.over && !this.blocked && (this.rateLimit === undefined || this.rateLimit.allows());
  }

  get hasQueued(): boolean {
    return this.feeding.size > 0;
  }

  get sentWatermark(): number {
    return this.delivery.sentWatermark;
  }

  follow(order: Order): void {
    this.order = order;
    this.runsSpouts = spoutsRun(order.mode);
    for (const task of this.tasks) this.wake(task);
  }

  receive(frame: Frame, receiver: Receiver): void {
    if (this.delivery.intercept(frame, receiver)) return;
    if (frame.kind === 'drain') {
      receiver.drainStep = frame.step;
      this.schedule();
    } else if (frame.kind === 'tuples') {
      const batch = new InboundBatch(
        frame,
        receiver,
        this.component.inputs,
        this.codecs,
        this.delivery.epoch,
      );
      batch.deal(this.lastSeen, (id, first) => this.tasksById.get(id)!.enqueue!(batch, first));
      this.feeding.set(receiver, (this.feeding.get(receiver) ?? receiver.tuplesTaken) + batch.count);
    }
  }

  /** Gives the task a turn soon. What has been sent meanwhile is flushed then, too. */
  wake(task: TaskRunner): void {
    if (!task.queued) {
      task.queued = true;
      this.runnable.push(task);
    }
    this.schedule();
  }

  schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.context.platform.clock.soon(() => untilDiskFault(this.takeTurn));
  }

  /** After an await: lets the task go on at once if the turn has time left, which keeps batches large. */
  resume(task: TaskRunner, now: number): void {
    this.wake(task);
    const callsBefore = this.turn.calls;
    task.beginSlice(now);
    if (!this.turn.over) untilDiskFault(() => task.run(this));
    // Usually it has only begun its next awaited call. Then `now` will do, which saves reading the clock.
    const worked = this.turn.calls > callsBefore + 1 || task.meter.sliceExecuted;
    task.endSlice(worked ? this.context.platform.clock.monotonic() : now);
  }

  sendDownstream(frame: Frame): void {
    for (const executor of this.downstream) this.links.send(this.links.senderTo(executor), frame);
  }

  /** Gives one of its tasks a dead letter again. */
  async replay({ letter, task, input, tuple }: WorkerRequest & { type: 'replay' }): Promise<Answer> {
    const { steps } = this.tasksById.get(task)!;
    if (this.order.mode !== 'run') return NOT_RUNNING;
    this.schedule();
    if (typeof input === 'string') {
      if (!this.component.built.spec.steps?.includes(input)) return NOT_RUNNING;
      return this.delivery.replayStep(() => steps!.redo(input, tuple), { letter, task });
    }
    if (!this.codecs[input]) return NOT_RUNNING;
    const { values, weight } = this.codecs[input].capture(tuple, task);
    const padded = Array.from({ length: this.component.inputs[input]!.width }, (_, i) => values[i]);
    return this.delivery.replay(destinationOf(task, input), { values: padded, weight }, { letter, task });
  }

  close(): void {
    this.closed = this.turn.over = true;
    this.blockedTime.set(this.context.platform.clock.monotonic(), 0);
    this.links.close();
    for (const task of this.tasks) task.detach();
    this.delivery.close();
  }

  private credited(peer: number): void {
    const wasBlocked = this.blocked;
    this.outbox.credited(peer);
    if (!wasBlocked || this.blocked) return;
    this.blockedTime.set(this.context.platform.clock.monotonic(), 0);
    this.schedule();
  }

  private readonly takeTurn = (): void => {
    this.scheduled = false;
    if (this.closed) return;
    const now = this.runTasks();
    if (this.closed) return;
    if (this.turn.runsOn(now, this.runnable.length > 0 && !this.blocked)) return this.schedule();
    if (this.component.built.spec.steps) for (const { steps } of this.tasks) steps!.endTurn();
    this.outbox.flush();
    this.grantCredit();
    this.delivery.endTurn();
    if (this.passed.step < this.order.step && !this.closed) this.carryOut(this.order);
    if (this.turn.over && this.runnable.length > 0) this.schedule();
  };

  /** Round-robin: a task that got to make a call goes behind those that did not. Returns the time. */
  private runTasks(): number {
    const { clock } = this.context.platform;
    let now = clock.monotonic();
    this.turn.begin(now);
    const tasks = this.runnable;
    const served: TaskRunner[] = [];
    this.runnable = [];
    for (const task of tasks) {
      if (this.closed) break;
      if (this.turn.over) {
        this.runnable.push(task);
        continue;
      }
      const callsBefore = this.turn.calls;
      task.queued = false;
      task.meter.endQuickRun();
      task.beginSlice(now);
      const wantsMore = task.run(this);
      if (this.turn.calls > callsBefore) now = clock.monotonic();
      task.endSlice(now);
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

  /** A drain marker passes once it has come on every link, and the tasks have nothing left to do for it. */
  private carryOut({ mode, step }: Order): void {
    const drains = mode === 'drain' || mode === 'end';
    if (drains && (this.hasQueued || this.upstream.some(({ drainStep }) => drainStep < step))) return;
    // Every task is asked, since asking is what has it flush and finish.
    if (this.tasks.filter((task) => !task.settle(this.order)).length > 0) return;
    if (drains) this.sendDownstream({ kind: 'drain', step });
    this.passed = { step, clean: this.delivery.clean && this.tasks.every(({ delivery }) => delivery.clean) };
    this.context.progressed();
  }
}
