import { fatal } from '../../api/errors.js';
import type { EmitOptions, Held, Origin, Output } from '../../api/output.js';
import type { Timer } from '../../api/state.js';
import type { Stuck } from '../../cluster/heartbeats.js';
import { messageOf } from '../../platform/errors.js';
import type { Component } from '../tuples/component.js';
import { Emission, MAX_UNSENT_WEIGHT, tooMuchUnsent } from '../tuples/emission.js';
import type { Arrival } from './arrival.js';
import { HeldTuple } from './held-tuple.js';
import type { Wiring } from './wiring.js';

export type BoltHook = 'execute' | 'onTimer' | 'tick' | 'flush' | 'finish';

export interface Verdict {
  readonly kind: 'ack' | 'fail' | 'reject';
  readonly reason: string;
}

/** What a call does takes effect only when it returns, or awaits `ready`. */
export type Effect =
  | Emission
  | { readonly emission: Emission; readonly anchors: readonly HeldTuple[] }
  | { readonly held: HeldTuple; readonly verdict: Verdict };

export interface BoltPort {
  readonly id: number;
  readonly component: Component;
  hold(call: Call): HeldTuple;
  apply(effect: Effect, call: Call): void;
  wake(): void;
  whenRoom(): Promise<void>;
}

const ACK: Verdict = { kind: 'ack', reason: '' };
const TOO_LATE: Verdict = { kind: 'fail', reason: 'it was acked by a call that had been given up on' };
export const NO_KEY = -1;

/** One call of a bolt's hook, and the `out` that the hook is given. */
export class Call implements Output<unknown, Record<string, unknown>> {
  state: 'running' | 'returned' | 'abandoned' = 'running';
  effects: Effect[] | undefined;
  /** The tuple being executed, once it is held. */
  held: HeldTuple | undefined;
  /** A fail or reject of the tuple being executed. */
  verdict: Verdict | undefined;
  /** Time since it began or last awaited `ready`, not counting backpressure. */
  ageMs = 0;
  /** How the calls before it for the same tuple went. */
  stuck: Stuck | undefined;
  /** The timer that `onTimer` is called for. */
  timer: Timer | undefined;
  /** Whether some of its effects have been let through. */
  hasSent = false;
  private unsentWeight = 0;
  /** Whether it was abandoned while its code ran. Its emits go nowhere, so its acks cannot be trusted. */
  private cutOff = false;
  private aborter: AbortController | undefined;

  constructor(
    private readonly port: BoltPort,
    readonly hook: BoltHook,
    readonly wiring: Wiring,
    /** With `index`, the tuple being executed. */
    readonly arrival: Arrival | undefined,
    readonly index: number,
    /** The hash of a key whose later tuples wait for this one, or NO_KEY. */
    readonly key: number,
  ) {}

  get signal(): AbortSignal {
    this.aborter ??= new AbortController();
    if (this.state === 'abandoned') this.aborter.abort();
    return this.aborter.signal;
  }

  emit(tuple: unknown, options?: EmitOptions): void {
    this.emitTo(undefined, tuple, options);
  }

  emitTo(stream: string | undefined, tuple: unknown, options?: EmitOptions): void {
    if (options) return this.emitWith(stream, tuple, options);
    this.checkRunning('emit');
    this.stage(this.emissionOf(stream, tuple, undefined));
  }

  origin(): Origin {
    this.checkExecuting('origin');
    const { built } = this.port.component;
    if (built.kind === 'bolt' && built.definition.origins) return this.arrival!.origin(this.index);
    throw fatal(`"${built.spec.name}" uses out.origin(), which is for a bolt that has "origins: true"`);
  }

  hold(): Held {
    this.checkExecuting('hold');
    return (this.held ??= this.port.hold(this)) as unknown as Held;
  }

  ack(held: Held): void {
    this.stage({ held: this.checkHeld(held), verdict: this.cutOff ? TOO_LATE : ACK });
  }

  fail(reason: string, held?: Held): void {
    this.judge({ kind: 'fail', reason: messageOf(reason) }, held);
  }

  reject(reason: string, held?: Held): void {
    this.judge({ kind: 'reject', reason: messageOf(reason) }, held);
  }

  ready(): Promise<void> {
    if (this.state === 'abandoned') return Promise.reject(this.signal.reason as Error);
    this.commit();
    this.ageMs = this.unsentWeight = 0;
    this.port.wake();
    return this.port.whenRoom();
  }

  /** Lets what it has done so far take effect. */
  commit(): void {
    const { effects } = this;
    if (!effects) return;
    this.effects = undefined;
    this.hasSent = true;
    for (let i = 0; i < effects.length; i++) this.port.apply(effects[i]!, this);
  }

  /** Undoes it, as far as can be. From now on its code can only deal with other held tuples. */
  abandon(reason: unknown, stillRunning: boolean): void {
    this.state = 'abandoned';
    this.cutOff = stillRunning;
    this.held?.drop();
    // The bolt may have forgotten the held tuples that this call was done with, so they are replayed.
    for (const effect of this.effects ?? []) {
      if (effect instanceof Emission) continue;
      for (const held of 'held' in effect ? [effect.held] : effect.anchors) held.fail(messageOf(reason));
    }
    this.effects = undefined;
    this.aborter?.abort(reason);
  }

  again(stuck: Stuck): Call {
    const call = new Call(this.port, this.hook, this.wiring, this.arrival, this.index, this.key);
    call.stuck = stuck;
    call.timer = this.timer;
    return call;
  }

  private emitWith(stream: string | undefined, tuple: unknown, options: EmitOptions): void {
    const anchors = options.anchors?.map((held) => this.checkHeld(held));
    if (!anchors) this.checkRunning('emit');
    const emission = this.emissionOf(stream, tuple, options.task);
    options.targets?.(this.wiring.router.address(emission));
    if (!anchors) return this.stage(emission);
    if (anchors.some(({ state }) => state === 'acked'))
      throw this.misuse('anchored to a tuple it had acked: emit first');
    for (const anchor of anchors) anchor.owe();
    this.stage({ emission, anchors });
  }

  private emissionOf(stream: string | undefined, tuple: unknown, task: number | undefined): Emission {
    const { component, id } = this.port;
    const emission = component.stream(stream).emit(tuple, task, id);
    if (this.state === 'running' && (this.unsentWeight += emission.weight + 64) > MAX_UNSENT_WEIGHT) {
      throw tooMuchUnsent(component.name);
    }
    return emission;
  }

  private judge(verdict: Verdict, held: Held | undefined): void {
    if (held !== undefined) return this.stage({ held: this.checkHeld(held), verdict });
    this.checkExecuting(verdict.kind);
    this.verdict ??= verdict;
  }

  private stage(effect: Effect): void {
    if (this.state === 'running') {
      if (this.effects) this.effects.push(effect);
      else this.effects = [effect];
    } else if (!(effect instanceof Emission)) {
      this.port.apply(effect, this);
      this.port.wake();
    }
  }

  private checkHeld(held: Held): HeldTuple {
    if (held instanceof HeldTuple) return held;
    throw this.misuse('passed something that is not a held tuple: keep what out.hold() returns');
  }

  private checkRunning(method: string): void {
    if (this.state !== 'returned') return;
    throw this.misuse(
      `called out.${method}() after its ${this.hook} had returned: await that work, or hold() the tuple and name it`,
    );
  }

  private checkExecuting(method: string): void {
    this.checkRunning(method);
    if (!this.arrival)
      throw this.misuse(`called out.${method}() in ${this.hook}, where no tuple is being executed`);
  }

  private misuse(complaint: string): Error {
    return new Error(`"${this.port.component.name}" ${complaint}`);
  }
}
