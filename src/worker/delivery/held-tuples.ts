import type { Emission } from '../codec/stream-codec.js';
import type { InboundBatch } from '../links/inbox.js';
import type { NewDeadLetter } from '../model/context.js';
import type { Platform } from '../../platform/platform.js';
import { deadLetterOf, MAX_UNWRITTEN_LETTERS, newDeadLetterId } from './dead-letters.js';
import type { Anchor, BoltDelivery, BoltPort, Call } from './delivery.js';

export interface Verdict {
  readonly kind: 'ack' | 'fail' | 'reject';
  readonly reason: string;
  /** Set for a `fail` that is not the tuple's fault. */
  readonly blameless?: boolean;
}

/** A tuple that stays unfinished after its `execute`. It is acked once its bolt has settled it and it owes nothing. */
export class HeldTuple implements Anchor {
  state: 'open' | 'acked' | 'dropped' = 'open';
  /** Whether its bolt has acked, failed or rejected it, or no longer can. Later verdicts change nothing. */
  settled = false;
  /** Time held, not counting backpressure. */
  ageMs = 0;
  /** Emits anchored to it and not yet sent, trees that hang on it, and its dead letter until that is stored. */
  private debts = 0;

  constructor(
    private readonly all: HeldTuples,
    readonly batch: InboundBatch,
    readonly index: number,
  ) {}

  owe(): void {
    this.debts++;
  }

  repay(): void {
    this.debts--;
    this.ackIfDone();
  }

  ack(): void {
    this.settled = true;
    this.ackIfDone();
  }

  fail(reason: string, atFault: boolean): void {
    if (this.state !== 'open') return;
    if (this.all.delivery.fail(this.batch, this.index, reason, atFault)) this.drop();
    else this.all.reject(this, reason);
  }

  /** Ends it without an ack, since it is being replayed or retried. */
  drop(): void {
    this.settled = true;
    if (this.state === 'open') this.state = 'dropped';
    this.all.changed(this);
  }

  private ackIfDone(): void {
    if (this.settled && this.debts === 0 && this.state === 'open') {
      this.state = 'acked';
      this.all.delivery.ack(this.batch, this.index);
    }
    this.all.changed(this);
  }
}

/** The tuples that one bolt task has taken, and is not yet done with. */
export class HeldTuples {
  /** Dead letters that are still being stored. */
  unwritten = 0;
  private readonly unsettled = new Set<HeldTuple>();

  constructor(
    private readonly task: BoltPort,
    readonly delivery: BoltDelivery,
    private readonly platform: Platform,
    /** Tells whoever waits for this tuple's answer that there will be none. False if nobody waits. */
    private readonly tellCaller: (
      input: number,
      tuple: Record<string, unknown>,
      reason: string,
    ) => Promise<unknown> | false,
  ) {}

  /** How many the bolt has yet to ack, fail or reject. */
  get size(): number {
    return this.unsettled.size;
  }

  get backedUp(): boolean {
    return this.unwritten >= MAX_UNWRITTEN_LETTERS;
  }

  hold(batch: InboundBatch, index: number): HeldTuple {
    const held = new HeldTuple(this, batch, index);
    this.unsettled.add(held);
    if (batch.receiver.closed) held.drop();
    return held;
  }

  judge(held: HeldTuple, { kind, reason, blameless }: Verdict): void {
    if (held.settled) return;
    if (kind === 'ack') return held.ack();
    if (kind === 'reject') return this.reject(held, reason);
    this.task.meter.failures.failed++;
    held.fail(reason, !blameless);
  }

  reject(held: HeldTuple, reason: string): void {
    const input = held.batch.input(held.index);
    const tuple = held.batch.read(held.index);
    const write = (): Promise<void> =>
      this.delivery.writeDeadLetter(
        deadLetterOf(newDeadLetterId(this.platform), this.task, input, tuple, reason),
      );
    const telling = this.tellCaller(input, tuple, reason);
    held.owe();
    this.awaitLetter(telling ? telling.then((told) => (told ? undefined : write())) : write(), held);
    held.ack();
  }

  /** For a dead letter that is of no tuple. */
  write(letter: NewDeadLetter): void {
    this.awaitLetter(this.delivery.writeDeadLetter(letter));
  }

  /** Anchors that have been failed or dropped are replayed, so a tuple with only those need not be sent. */
  sendAnchored(emission: Emission, call: Call, anchors: readonly HeldTuple[]): void {
    const open = anchors.filter(({ state }) => state === 'open');
    if (open.length > 0 || anchors.length === 0) this.delivery.send(emission, call, open);
    for (const anchor of anchors) anchor.repay();
  }

  /** Ages every hold, and fails those past the timeout. */
  age(ms: number, timeoutMs: number, reason: string): void {
    const expired = [...this.unsettled].filter((held) => (held.ageMs += ms) > timeoutMs);
    for (const held of expired) held.fail(reason, true);
    this.task.meter.failures.timedOut += expired.length;
  }

  /** At the end of a generation, when they are replayed. */
  dropAll(): void {
    for (const held of this.unsettled) held.drop();
  }

  changed(held: HeldTuple): void {
    if (held.settled) this.unsettled.delete(held);
    this.task.wake();
  }

  private awaitLetter(writing: Promise<void>, held?: HeldTuple): void {
    this.task.meter.failures.rejected++;
    this.unwritten++;
    void writing.then(() => {
      this.unwritten--;
      held?.repay();
      this.task.wake();
    });
  }
}
