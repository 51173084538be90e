import { reportOf, type ErrorReport } from '../../../cluster/error-report.js';
import type { HeartbeatStats } from '../../../cluster/stores/heartbeats.js';
import type { StoredPosition } from '../../../cluster/stores/topology-record.js';
import { every, finishesWithin, type Cancel } from '../../../platform/clock.js';
import type { StartThread, Thread } from '../../../platform/threads.js';
import { decode, encode } from '../../../transport/codec.js';
import type { Bus } from '../../../transport/transport.js';
import { Activity } from '../../model/activity.js';
import type { CheckpointContext, NewDeadLetter } from '../../model/context.js';
import type { Progress } from '../../model/messages.js';
import { Watchdog, type Suspect } from '../../process/watchdog.js';
import type { ExecutorHost, HostAnswers, HostCommand, HostQuery } from '../executor-host.js';
import { Channel, detached } from './channel.js';
import type { ThreadServices, ThreadSetup, ThreadState, WorkerServices } from './thread-messages.js';

const WATCH_MS = 1000;
/** A thread in a long call must not keep the rest of its worker from being seen. */
const ANSWER_MS = 1000;
const NOT_READY: Progress = { ready: false, done: 0, clean: false, ended: false };

export interface Threads {
  readonly start: StartThread;
  /** Ends the worker, as the same mistake on its main thread would. */
  crash(report: ErrorReport): void;
}

/** Stands, on a worker's main thread, for a host on another. */
export class ThreadExecutorHost implements ExecutorHost {
  private readonly thread: Thread;
  private readonly channel: Channel<ThreadServices>;
  private readonly subscriptions = new Map<string, Cancel>();
  private readonly stopWatching: Cancel;
  private generation = -1;
  private tasks: readonly number[] = [];
  private state: ThreadState | undefined;
  private closed: Promise<ErrorReport | undefined> | undefined;
  private ended = false;

  constructor(
    private readonly component: Suspect,
    setup: Omit<ThreadSetup, 'activity'>,
    private readonly threads: Threads,
    private readonly bus: Bus,
    private readonly context: CheckpointContext,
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
    this.stopWatching = every(context.platform.clock, WATCH_MS, () => {
      this.channel.tell('setConnected', bus.connected);
      const message = watchdog.check(
        activity.steps,
        WATCH_MS,
        activity.suspects().length > 0 ? [component] : [],
      );
      if (message) this.crash({ message });
    });
  }

  handle(command: HostCommand): void {
    if (command.type === 'adopt') {
      this.generation = command.record.generation;
      this.tasks = command.executors.flatMap(({ tasks }) => tasks);
      this.state = undefined;
    }
    this.channel.tell('handle', command);
  }

  ask<Query extends HostQuery>(query: Query): Promise<HostAnswers[Query['type']][]>;
  async ask(query: HostQuery): Promise<unknown> {
    if (this.ended || ('component' in query && query.component !== this.component.name)) return [];
    if (query.type === 'replay' && !this.tasks.includes(query.task)) return [];
    const answer = this.channel.ask('ask', detached(encode(query)));
    const limitMs =
      query.type === 'metrics' ? ANSWER_MS : query.type === 'tap' ? query.ms + ANSWER_MS : undefined;
    if (limitMs && !(await finishesWithin(this.context.platform.clock, limitMs, answer))) return [];
    const bytes = await answer;
    return this.ended ? [] : decode(Buffer.from(bytes));
  }

  progress(): Progress {
    return this.state?.progress ?? NOT_READY;
  }

  positions(): StoredPosition[] {
    return this.state?.positions ?? [];
  }

  stats(): HeartbeatStats {
    return this.state?.stats ?? { counts: [], stuck: [] };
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
    this.channel.hangUp();
  }

  private crash(report: ErrorReport): void {
    if (this.ended) return;
    this.abort();
    this.threads.crash({ ...report, component: this.component.name });
  }

  private services(): WorkerServices {
    const { bus, channel, subscriptions, context } = this;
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
      report: (error) => context.report(error),
      fail: (error) => context.fail(error),
      rollBack: (cause) => context.rollBack(cause),
      async getBlob(key) {
        const entry = await context.blobs.get(key);
        return entry && { ...entry, value: detached(entry.value) };
      },
      putBlob: (key, value) => context.blobs.put(key, value),
      crash: (error) => this.crash(error),
      writeDeadLetter: (letter) => context.writeDeadLetter(decode(Buffer.from(letter)) as NewDeadLetter),
      update: (state) => {
        if (state.generation !== this.generation) return;
        this.state = state;
        context.progressed();
      },
    };
  }
}
