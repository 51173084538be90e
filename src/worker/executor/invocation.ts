import { fatal, messageOf } from '../../values/errors.js';
import type { EmitOptions, Held, Origin, Output } from '../../api/output.js';
import type { Culprit } from '../../api/culprit.js';
import type { Timer } from '../../api/state.js';
import type { Stuck } from '../../cluster/stores/heartbeats.js';
import { Emission, MAX_UNSENT_WEIGHT, tooMuchUnsent, type StreamCodec } from '../codec/stream-codec.js';
import { deadLetterOfRecord } from '../delivery/dead-letters.js';
import type { BoltDelivery, BoltHook, BoltPort, Call } from '../delivery/delivery.js';
import { HeldTuple, type HeldTuples, type Verdict } from '../delivery/held-tuples.js';
import type { InboundBatch } from '../links/inbox.js';
import type { NewDeadLetter, WorkerContext } from '../model/context.js';
import type { Place } from './call-order.js';

/** The most that a call withholds so that it can be undone. Past this, `out.ready()` sends after all. */
const MAX_WITHHELD_WEIGHT = 64 * 1024 * 1024;
const ACK: Verdict = { kind: 'ack', reason: '' };
const TOO_LATE: Verdict = {
  kind: 'fail',
  reason: 'it was acked by a call that had been given up on',
  blameless: true,
};

/** What a call does takes effect only when it returns, or awaits `ready`. */
type Effect =
  | Emission
  | { readonly emission: Emission; readonly anchors: readonly HeldTuple[] }
  | { readonly held: HeldTuple; readonly verdict: Verdict }
  | { readonly letter: NewDeadLetter };

/** How the earlier tries of a call went. */
export interface Failure {
  readonly stuck: Stuck;
  /** How many of them count towards `retry.attempts`. */
  readonly counted: number;
  readonly culprit: Culprit | undefined;
  /** `now` has this try make a dead letter without calling the hook; `next` does so if it throws. */
  givenUp?: 'now' | 'next' | undefined;
}

/** What a call needs of its task. */
export interface InvocationTask extends BoltPort {
  readonly context: WorkerContext;
  readonly delivery: BoltDelivery;
  readonly held: HeldTuples;
  codec(stream: string | undefined): StreamCodec;
  address(emission: Emission): number[];
  whenRoom(): Promise<void>;
  /** Call when a tuple is held, so that it can time out. */
  watchTimeouts(): void;
}

/** One call of a bolt's hook, and the `out` that the hook is given. */
export class Invocation implements Call, Output<unknown, Record<string, unknown>> {
  state: Call['state'] = 'running';
  /** The tuple being executed, once it is held. */
  held: HeldTuple | undefined;
  /** A fail or reject of the tuple being executed. */
  verdict: Verdict | undefined;
  failure: Failure | undefined;
  /** This and `effects` are set from the start, so that ordinary calls all have one shape in V8. */
  timer: Timer | undefined = undefined;
  /** Time since it began or last awaited `ready`, not counting backpressure. */
  ageMs = 0;
  ordinal = 0;
  hasSent = false;
  withholds?: boolean;
  isLate?: boolean;
  /** In a bolt whose calls keep their order. */
  declare place?: Place;
  private effects: Effect[] | undefined = undefined;
  private unsentWeight = 0;
  /** Whether it was abandoned while its code ran. Its emits go nowhere, so its acks cannot be trusted. */
  private cutOff?: boolean;
  private aborter: AbortController | undefined;

  constructor(
    private readonly task: InvocationTask,
    readonly hook: BoltHook,
    readonly batch: InboundBatch | undefined,
    readonly index: number,
    /** The hash of a key whose later tuples wait for this one, or NO_KEY. */
    readonly key: number,
  ) {}

  get isRetry(): boolean {
    return this.failure !== undefined;
  }

  get usesHolds(): boolean {
    return this.held !== undefined || (this.effects?.some((effect) => heldIn(effect).length > 0) ?? false);
  }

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
    this.checkSetting('origin', 'origins');
    return this.batch!.origin(this.index);
  }

  late(): void {
    this.checkSetting('late', 'takesLate');
    this.isLate = this.task.component.built.time !== undefined;
  }

  hold(): Held {
    this.checkExecuting('hold');
    return this.holdTuple() as object as Held;
  }

  ack(held: Held): void {
    this.stage({ held: this.checkHeld(held), verdict: this.cutOff ? TOO_LATE : ACK });
  }

  fail(reason: string, held?: Held): void {
    this.judge({ kind: 'fail', reason: messageOf(reason) }, held);
  }

  replay(reason: string, held: Held): void {
    this.stage({
      held: this.checkHeld(held),
      verdict: { kind: 'fail', reason: messageOf(reason), blameless: true },
    });
  }

  reject(reason: string, what?: Held | Record<string, unknown>): void {
    const { task } = this;
    if (what === undefined || what instanceof HeldTuple)
      return this.judge({ kind: 'reject', reason: messageOf(reason) }, what);
    this.checkRunning('reject');
    if (this.state === 'running')
      this.stage({ letter: deadLetterOfRecord(task.context.platform, task, what, reason) });
  }

  ready(): Promise<void> {
    if (this.state === 'abandoned') return Promise.reject(this.signal.reason as Error);
    if (!this.withholds || this.unsentWeight > MAX_WITHHELD_WEIGHT || this.usesHolds) this.takeEffect();
    this.ageMs = 0;
    this.task.wake();
    return this.task.whenRoom();
  }

  // The rest is for the task.

  holdTuple(): HeldTuple {
    if (this.held) return this.held;
    const held = (this.held = this.task.held.hold(this.batch!, this.index));
    if (this.state === 'abandoned') held.drop();
    // Until the call returns, what it emits is anchored here.
    held.owe();
    this.task.watchTimeouts();
    return held;
  }

  /** Lets what it has done so far take effect. */
  takeEffect(): void {
    const { effects } = this;
    if (!effects) return;
    this.effects = undefined;
    this.unsentWeight = 0;
    this.hasSent = true;
    for (let i = 0; i < effects.length; i++) this.apply(effects[i]!);
  }

  /** Keeps only what it has done with held tuples. */
  discardOutput(): void {
    this.effects = this.effects?.filter((effect) => !(effect instanceof Emission));
  }

  /** Discards what it has yet to send. From now on its code can only deal with other held tuples. */
  abandon(reason: unknown, stillRunning: boolean): void {
    this.state = 'abandoned';
    this.cutOff = stillRunning;
    this.held?.drop();
    // The bolt may have forgotten the held tuples that this call was done with, so they are replayed.
    for (const held of this.effects?.flatMap(heldIn) ?? []) held.fail(messageOf(reason), false);
    this.effects = undefined;
    this.aborter?.abort(reason);
  }

  again(failure: Failure): Invocation {
    const call = new Invocation(this.task, this.hook, this.batch, this.index, this.key);
    call.failure = failure;
    call.timer = this.timer;
    call.ordinal = this.ordinal;
    if (this.place) call.place = this.place;
    return call;
  }

  private apply(effect: Effect): void {
    const { task } = this;
    if (effect instanceof Emission) {
      task.countEmit(effect);
      task.delivery.send(effect, this);
    } else if ('held' in effect) task.held.judge(effect.held, effect.verdict);
    else if ('letter' in effect) task.held.write(effect.letter);
    else {
      task.countEmit(effect.emission);
      task.held.sendAnchored(effect.emission, this, effect.anchors);
    }
  }

  private emitWith(stream: string | undefined, tuple: unknown, options: EmitOptions): void {
    const anchors = options.anchors?.map((held) => this.checkHeld(held));
    if (!anchors) this.checkRunning('emit');
    const emission = this.emissionOf(stream, tuple, options.task);
    options.targets?.(this.task.address(emission));
    if (!anchors) return this.stage(emission);
    if (anchors.some(({ state }) => state === 'acked'))
      throw this.misuse('anchored to a tuple it had acked: emit first');
    for (const anchor of anchors) anchor.owe();
    this.stage({ emission, anchors });
  }

  private emissionOf(stream: string | undefined, tuple: unknown, receiver: number | undefined): Emission {
    const { task } = this;
    const emission = task.codec(stream).emit(tuple, receiver, task.id);
    if (this.state === 'running' && (this.unsentWeight += emission.weight + 64) > MAX_UNSENT_WEIGHT)
      throw tooMuchUnsent(task.component.name);
    return emission;
  }

  private judge(verdict: Verdict, held: unknown): void {
    if (held !== undefined) return this.stage({ held: this.checkHeld(held), verdict });
    this.checkExecuting(verdict.kind);
    this.verdict ??= verdict;
  }

  private stage(effect: Effect): void {
    if (this.state === 'running') {
      if (this.effects) this.effects.push(effect);
      else this.effects = [effect];
    } else if (!(effect instanceof Emission)) {
      this.apply(effect);
      this.task.wake();
    }
  }

  private checkHeld(held: unknown): HeldTuple {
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
    if (!this.batch)
      throw this.misuse(`called out.${method}() in ${this.hook}, where no tuple is being executed`);
  }

  private checkSetting(method: string, setting: 'origins' | 'takesLate'): void {
    const { name, built } = this.task.component;
    this.checkExecuting(method);
    if (!built.definition[setting])
      throw fatal(`"${name}" uses out.${method}(), which is for a bolt that has "${setting}: true"`);
  }

  private misuse(complaint: string): Error {
    return new Error(`"${this.task.component.name}" ${complaint}`);
  }
}

function heldIn(effect: Effect): readonly HeldTuple[] {
  if ('held' in effect) return [effect.held];
  return 'anchors' in effect ? effect.anchors : [];
}
