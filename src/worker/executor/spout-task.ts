import { backoff } from '../../actors/backoff.js';
import type { BuiltSpout } from '../../api/blueprint.js';
import { fatal } from '../../api/errors.js';
import type { Stuck } from '../../cluster/heartbeats.js';
import type { StoredPosition } from '../../cluster/topology-record.js';
import { finishesWithin } from '../../platform/clock.js';
import { HandedBack } from '../acking/handed-back.js';
import { Positions, type Place } from '../acking/positions.js';
import { Root, type RootOwner } from '../acking/roots.js';
import { storedPosition, takePosition } from '../acking/stored-position.js';
import type { Order } from '../coordination/messages.js';
import { Queue } from '../queue.js';
import type { Component } from '../tuples/component.js';
import { MAX_UNSENT_WEIGHT, tooMuchUnsent, type Emission } from '../tuples/emission.js';
import type { Executor } from './executor.js';
import { SpoutOut, type SpoutPort } from './spout-output.js';
import type { Surroundings } from './surroundings.js';
import { isPromise, TaskRunner, type TaskContext } from './task-runner.js';

const LONGEST_POLL_MS = 50;
/** How long a drain waits for a `nextTuple` that has emitted to return, so that its position can be stored. */
const DRAIN_GRACE_MS = 5000;
/** How long a close waits for an aborted `nextTuple`. */
const ABORT_GRACE_MS = 100;

/** A call of one of the hooks that may run while a `nextTuple` is pending. */
interface Notice {
  readonly hook: 'activate' | 'deactivate' | 'ack' | 'fail';
  readonly root?: Root;
  readonly reason?: string;
}

/** Runs one task of a spout. */
export class SpoutTask extends TaskRunner implements SpoutPort, RootOwner {
  polling = false;
  private readonly definition: BuiltSpout['definition'];
  private readonly out = new SpoutOut(this);
  private positions!: Positions;
  private readonly handedBack = new HandedBack(this.clock);
  /** As of the end of the last `nextTuple`. */
  private position: unknown;
  private active = false;
  private endCalled = false;

  private emittedInPoll = false;
  private emptyPolls = 0;
  private resting = false;
  private pollStuck: Stuck | undefined;
  private onPollEnd: (() => void) | undefined;
  private grace: 'unused' | 'running' | 'over' = 'unused';
  /** Emitted by a pending `nextTuple` after the spout was stopped. They go when it runs again. */
  private parked: Root[] = [];

  private readonly notices = new Queue<Notice>();
  private noticing = false;
  private noticeStuck: Stuck | undefined;

  constructor(
    component: Component<BuiltSpout>,
    context: TaskContext,
    surroundings: Surroundings,
    public ended: boolean,
  ) {
    super(component, context, surroundings);
    this.definition = component.built.definition;
  }

  async open(): Promise<void> {
    this.self = await this.definition.open?.(this.task);
    this.position = takePosition(await this.definition.position?.(this.self));
    this.positions = new Positions(this.place);
  }

  async close(): Promise<void> {
    if (this.polling) {
      await finishesWithin(
        this.clock,
        ABORT_GRACE_MS,
        new Promise<void>((resolve) => (this.onPollEnd = resolve)),
      );
    }
    try {
      if (this.active) await this.definition.deactivate?.(this.self);
    } finally {
      await this.definition.close?.(this.self);
    }
  }

  run(executor: Executor): boolean {
    const wanted = this.wantsActive(executor.order);
    if (wanted !== this.active) {
      this.active = wanted;
      this.grace = 'unused';
      this.notices.push({ hook: wanted ? 'activate' : 'deactivate' });
    }
    if (this.parked.length > 0 && this.sending)
      for (const root of this.parked.splice(0)) this.roots.replays.push(root);

    while (this.notices.size > 0 && !this.noticing) {
      if (executor.turn.over) return true;
      this.notify(this.notices.at(0)!);
      executor.turn.spend();
    }
    if (!this.catchUp(executor)) return true;
    if (!this.active || !this.sending) return false;

    while (!this.polling && !this.ended && !this.resting && this.notices.size === 0 && !this.roots.full) {
      if (!executor.hasRoom) return true;
      this.poll();
      executor.turn.spend();
    }
    return false;
  }

  settle({ mode }: Order): boolean {
    if (mode !== 'drain') return true;
    if (this.grace === 'unused' && this.midEmission) {
      this.grace = 'running';
      this.clock.after(DRAIN_GRACE_MS, () => {
        if (this.grace === 'running') this.grace = 'over';
        this.wake();
      });
    }
    return this.notices.size === 0 && !(this.grace === 'running' && this.midEmission);
  }

  override get clean(): boolean {
    if (this.executor?.order.mode === 'end') return this.ended && this.roots.count === 0;
    return this.roots.count === this.parked.length;
  }

  stuck(): Stuck[] {
    return [this.pollStuck, this.noticeStuck].filter((stuck) => stuck !== undefined);
  }

  /** The latest position that is safe to store. */
  storablePosition(): StoredPosition {
    this.handedBack.expire();
    this.positions.cut(this.place);
    return storedPosition(this.id, this.positions.storable);
  }

  emit(emission: Emission, id: unknown): void {
    const { executor, roots } = this;
    this.component.counts.emitted++;
    executor?.rateLimit?.spend();
    const sending = executor && this.sending && roots.replays.size === 0 && this.parked.length === 0;
    if (!sending && !this.emittedInPoll) this.positions.cut(this.place);
    this.emittedInPoll = true;
    // What a call emits after an await is flushed by the next turn.
    if (!this.queued) this.wake();

    if (sending && !this.tracked && id === undefined) return executor.wiring.sendUntracked(emission);
    if (roots.weight > MAX_UNSENT_WEIGHT) throw fatal(tooMuchUnsent(this.component.name).message);
    const root = new Root(this, emission, id, this.handedBack.reclaim(id) ?? this.positions.count());
    roots.add(root);
    if (!sending) this.parked.push(root);
    else if (this.tracked) executor.wiring.sendRoot(emission, root);
    else roots.replays.push(root);
  }

  end(): void {
    this.endCalled = true;
  }

  done(root: Root): void {
    if (root.id !== undefined && this.definition.ack) return this.queue({ hook: 'ack', root });
    root.stretch!.pending--;
    this.roots.remove(root);
  }

  failed(root: Root, reason: string, lost: boolean): void {
    if (root.id !== undefined && this.definition.fail) this.queue({ hook: 'fail', root, reason });
    else this.roots.replay(root, lost);
  }

  protected override mayEmit(executor: Executor): boolean {
    return this.sending && executor.hasRoom && !this.roots.full;
  }

  private get place(): Place {
    return { position: this.position, ended: this.ended };
  }

  /** Whether a `nextTuple` has emitted, and has yet to return the position that covers it. */
  private get midEmission(): boolean {
    return (
      this.polling && this.emittedInPoll && this.parked.length === 0 && this.definition.position !== undefined
    );
  }

  private get sending(): boolean {
    const mode = this.executor?.order.mode;
    return (
      mode === 'run' || mode === 'end' || (mode === 'drain' && this.grace !== 'over' && this.midEmission)
    );
  }

  private wantsActive({ mode }: Order): boolean {
    return mode === 'wait' ? this.active : mode === 'run' || mode === 'end';
  }

  private poll(): void {
    // Cut off from NATS, this worker may have been replaced.
    if (!this.surroundings.connected()) return this.rest(LONGEST_POLL_MS);
    this.polling = true;
    this.emittedInPoll = false;
    try {
      const result = this.definition.nextTuple(this.out, this.self);
      if (isPromise(result)) this.await(result, this.readPosition, this.pollThrew);
      else this.readPosition();
    } catch (error) {
      this.pollThrew(error);
    }
  }

  private readonly readPosition = (): void => {
    if (this.closing.signal.aborted) return this.endPoll();
    try {
      const position = this.definition.position?.(this.self);
      if (isPromise(position)) this.await(position, this.polled, this.pollThrew);
      else this.polled(position);
    } catch (error) {
      this.pollThrew(error);
    }
  };

  private readonly polled = (position: unknown): void => {
    try {
      this.position = takePosition(position);
    } catch (error) {
      return this.pollThrew(error);
    }
    this.endPoll();
    this.pollStuck = undefined;
    if (this.endCalled) {
      this.ended = true;
      this.surroundings.progressed();
    } else if (this.emittedInPoll) this.emptyPolls = 0;
    else this.rest(backoff(++this.emptyPolls, 0.5, LONGEST_POLL_MS));
  };

  private readonly pollThrew = (error: unknown): void => {
    this.endPoll();
    if (this.closing.signal.aborted) return;
    this.endCalled = false;
    this.pollStuck = this.threw(error, { hook: 'nextTuple' }, this.pollStuck);
    this.rest(this.retryDelayMs(this.pollStuck));
  };

  private endPoll(): void {
    this.polling = false;
    this.onPollEnd?.();
  }

  private rest(ms: number): void {
    this.resting = true;
    this.clock.after(ms, () => {
      this.resting = false;
      this.wake();
    });
  }

  private queue(notice: Notice): void {
    this.notices.push(notice);
    this.wake();
  }

  private notify({ hook, root, reason }: Notice): void {
    const { definition, self } = this;
    this.noticing = true;
    try {
      let result: unknown;
      if (hook === 'ack') result = definition.ack!(root!.id, self);
      else if (hook === 'fail') result = definition.fail!(root!.id, self, reason!);
      else result = definition[hook]?.(self);
      if (isPromise(result)) this.await(result, this.noticed, this.noticeThrew);
      else this.noticed();
    } catch (error) {
      this.noticeThrew(error);
    }
  }

  private readonly noticed = (): void => {
    const { hook, root } = this.notices.shift()!;
    this.noticing = false;
    this.noticeStuck = undefined;
    if (!root) return;
    this.roots.remove(root);
    if (hook === 'ack') {
      root.stretch!.pending--;
    } else {
      this.handedBack.add(root.id, root.stretch!);
      // It has a tuple to emit again, whatever it said before.
      this.ended = this.endCalled = false;
    }
  };

  private readonly noticeThrew = (error: unknown): void => {
    this.noticeStuck = this.threw(error, { hook: this.notices.at(0)!.hook }, this.noticeStuck);
    this.clock.after(this.retryDelayMs(this.noticeStuck), () => {
      this.noticing = false;
      this.wake();
    });
  };
}
