import type { Answer } from '../../actors/actor-system.js';
import { reportOf, type ErrorReport } from '../../cluster/error-report.js';
import type { ExecutorAssignment, TopologyRecord } from '../../cluster/topology-record.js';
import type { TappedTuple, TapRequest, TaskReading } from '../../cluster/watch-messages.js';
import { every, finishesWithin, type Cancel } from '../../platform/clock.js';
import type { StartThread, Thread } from '../../platform/threads.js';
import { decode, encode } from '../../transport/codec.js';
import type { Bus } from '../../transport/transport.js';
import { Activity } from '../activity.js';
import type { BarrierOrder } from '../checkpoints/messages.js';
import type { Order, Progress } from '../coordination/messages.js';
import { NOT_RUNNING, type Crew, type Standing, type Vitals } from '../crew/crew.js';
import type { Letter } from '../executor/letter.js';
import type { Surroundings } from '../executor/surroundings.js';
import { Watchdog, type Suspect } from '../process/watchdog.js';
import { Channel, detached } from './channel.js';
import type { ThreadServices, ThreadSetup, ThreadState, WorkerServices } from './thread-messages.js';

const WATCH_MS = 1000;
/** A thread in a long call must not keep the rest of its worker from being seen. */
const ANSWER_MS = 1000;
const NOT_READY: Standing = { ready: false, done: 0, clean: false, ended: false };

export interface Threads {
  readonly start: StartThread;
  /** Ends the worker, as the same mistake on its main thread would. */
  crash(report: ErrorReport): void;
}

/** Stands, on a worker's main thread, for a crew on another. */
export class ThreadCrew implements Crew {
  private readonly thread: Thread;
  private readonly channel: Channel<ThreadServices>;
  private readonly subscriptions = new Map<string, Cancel>();
  private readonly stopWatching: Cancel;
  private generation = -1;
  private assigned: readonly ExecutorAssignment[] = [];
  private state: ThreadState | undefined;
  private closed: Promise<ErrorReport | undefined> | undefined;
  private ended = false;

  constructor(
    private readonly component: Suspect,
    setup: Omit<ThreadSetup, 'activity'>,
    private readonly threads: Threads,
    private readonly bus: Bus,
    private readonly surroundings: Surroundings,
  ) {
    const activity = new Activity();
    const watchdog = new Watchdog();
    this.thread = threads.start(new URL('./thread-main.js', import.meta.url), {
      ...setup,
      activity: activity.memory,
    });
    this.channel = new Channel(this.thread);
    this.channel.serve(this.services());
    void this.thread.ended.then((error) => this.crash(reportOf(error ?? new Error('its thread exited'))));
    this.stopWatching = every(surroundings.platform.clock, WATCH_MS, () => {
      this.channel.tell('setConnected', bus.connected);
      const message = watchdog.check(
        activity.steps,
        WATCH_MS,
        activity.suspects().length > 0 ? [component] : [],
      );
      if (message) this.crash({ message });
    });
  }

  adopt(record: TopologyRecord, assigned: readonly ExecutorAssignment[]): void {
    this.generation = record.generation;
    this.assigned = assigned;
    this.state = undefined;
    this.channel.tell('adopt', record, assigned);
  }

  follow(order: Order, staying: readonly ExecutorAssignment[]): void {
    this.channel.tell('follow', order, staying);
  }

  hearBarriers(order: BarrierOrder): void {
    this.channel.tell('hearBarriers', order);
  }

  standing(): Standing {
    return this.state?.standing ?? NOT_READY;
  }

  positions(): Progress['positions'] {
    return this.state?.positions ?? [];
  }

  vitals(): Vitals {
    return this.state?.vitals ?? { counts: [], stuck: [] };
  }

  async readings(after: number, limit: number): Promise<TaskReading[]> {
    if (this.ended) return [];
    return (await this.within(ANSWER_MS, this.channel.ask('readings', after, limit))) ?? [];
  }

  async tap(request: TapRequest): Promise<TappedTuple[]> {
    if (this.ended || request.component !== this.component.name) return [];
    const bytes = await this.within(request.ms + ANSWER_MS, this.channel.ask('tap', request));
    return bytes ? (decode(Buffer.from(bytes)) as TappedTuple[]) : [];
  }

  async skip(ids: readonly string[]): Promise<string[]> {
    return this.ended ? [] : this.channel.ask('skip', ids);
  }

  replay(task: number, input: number, tuple: unknown): Promise<Answer> | undefined {
    if (this.ended || !this.assigned.some(({ tasks }) => tasks.includes(task))) return undefined;
    return this.channel
      .ask('replay', task, input, detached(encode(tuple)))
      .then((answer) => answer ?? NOT_RUNNING);
  }

  halt(): void {
    this.channel.tell('halt');
  }

  close(): Promise<ErrorReport | undefined> {
    return (this.closed ??= this.ended
      ? Promise.resolve(undefined)
      : this.channel.ask('close').finally(() => this.abort()));
  }

  abort(): void {
    this.ended = true;
    this.stopWatching();
    for (const unsubscribe of this.subscriptions.values()) unsubscribe();
    this.subscriptions.clear();
    this.thread.end();
  }

  private async within<T>(ms: number, answer: Promise<T>): Promise<T | undefined> {
    return (await finishesWithin(this.surroundings.platform.clock, ms, answer)) ? answer : undefined;
  }

  private crash(report: ErrorReport): void {
    if (this.ended) return;
    this.abort();
    this.threads.crash({ ...report, component: this.component.name });
  }

  private services(): WorkerServices {
    const { bus, channel, subscriptions, surroundings } = this;
    return {
      publish: (subject, data) => bus.publish(subject, data),
      subscribe: (subject) => {
        if (this.ended) return;
        subscriptions.set(
          subject,
          bus.subscribe(subject, ({ data }) => channel.tell('deliver', subject, detached(data))),
        );
      },
      unsubscribe(subject) {
        subscriptions.get(subject)?.();
        subscriptions.delete(subject);
      },
      flush: () => bus.flush(),
      report: (error) => surroundings.report(error),
      fail: (error) => surroundings.fail(error),
      rollBack: (mishap) => surroundings.rollBack(mishap),
      async getBlob(key) {
        const entry = await surroundings.blobs.get(key);
        return entry && { ...entry, value: detached(entry.value) };
      },
      putBlob: (key, value) => surroundings.blobs.put(key, value),
      crash: (error) => this.crash(error),
      bury: (letter) => surroundings.bury(decode(Buffer.from(letter)) as Letter),
      update: (state) => {
        if (state.generation !== this.generation) return;
        this.state = state;
        surroundings.progressed();
      },
    };
  }
}
