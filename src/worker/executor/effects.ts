import type { Timer } from '../../api/state.js';
import { Root, type RootOwner, type Roots } from '../acking/roots.js';
import { flows } from '../coordination/messages.js';
import type { TaskMeter } from '../metrics/task-meter.js';
import type { Component } from '../tuples/component.js';
import { Emission } from '../tuples/emission.js';
import type { BoltPort, Call, Effect } from './call.js';
import type { Executor } from './executor.js';
import type { HeldTuple } from './held-tuple.js';
import type { Holdings } from './holdings.js';
import type { Timeouts } from './timeouts.js';

/** What effects need of their task. */
export interface Affected {
  readonly id: number;
  readonly component: Component;
  readonly meter: TaskMeter;
  readonly tracked: boolean;
  readonly roots: Roots;
  readonly holdings: Holdings;
  readonly timeouts: Timeouts;
  executor(): Executor | undefined;
  timerEmitted(timer: Timer, emission: Emission): void;
  wake(): void;
  whenRoom(): Promise<void>;
}

/** Carries out what one bolt task's calls ask for through `out`. */
export class Effects implements BoltPort, RootOwner {
  readonly id: number;
  readonly component: Component;
  private readonly meter: TaskMeter;

  constructor(private readonly task: Affected) {
    this.id = task.id;
    this.component = task.component;
    this.meter = task.meter;
  }

  hold(call: Call): HeldTuple {
    const held = this.task.holdings.hold(call.wiring, call.arrival!, call.index);
    if (call.state === 'abandoned') held.drop();
    // Until the call returns, what it emits is anchored here.
    held.owe();
    this.task.timeouts.watch();
    return held;
  }

  apply(effect: Effect, call: Call): void {
    if (effect instanceof Emission) {
      this.emitted(effect);
      if (call.arrival) call.wiring.sendChild(effect, call.arrival, call.index);
      else this.sendUnanchored(effect, call);
    } else if ('held' in effect) {
      this.task.holdings.judge(effect.held, effect.verdict);
    } else {
      this.emitted(effect.emission);
      if (effect.anchors.length === 0) this.sendUnanchored(effect.emission, call);
      else this.task.holdings.sendAnchored(effect.emission, effect.anchors, this.task.executor()?.wiring);
    }
  }

  wake(): void {
    this.task.wake();
  }

  whenRoom(): Promise<void> {
    return this.task.whenRoom();
  }

  done(root: Root): void {
    this.task.roots.remove(root);
  }

  failed(root: Root, _reason: string, lost: boolean): void {
    this.task.roots.replay(root, lost);
  }

  protected emitted({ stream, values }: Emission): void {
    this.meter.emitted++;
    this.component.taps.out?.(this.id, stream, values, 0);
  }

  private sendUnanchored(emission: Emission, { timer }: Call): void {
    if (timer) this.task.timerEmitted(timer, emission);
    const { roots, tracked } = this.task;
    const executor = this.task.executor();
    if (executor && !tracked && roots.replays.size === 0) return executor.wiring.sendUntracked(emission);
    const sending = executor && flows(executor.order.mode) && roots.replays.size === 0;
    const root = new Root(this, emission);
    roots.add(root);
    if (sending) executor.wiring.sendRoot(emission, root);
    else roots.replays.push(root);
  }
}
