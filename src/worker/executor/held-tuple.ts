import type { Tree } from '../acking/acker.js';
import type { Arrival } from './arrival.js';
import type { Wiring } from './wiring.js';

/** A tuple that stays unfinished after its `execute`. It is acked once its bolt has settled it and it owes nothing. */
export class HeldTuple {
  state: 'open' | 'acked' | 'dropped' = 'open';
  /** Whether its bolt has had its say, or lost it. Later acks and fails change nothing. */
  settled = false;
  /** Time held, not counting backpressure. */
  ageMs = 0;
  /** Emits anchored to it and not yet sent, trees that hang on it, and its dead letter until that is stored. */
  private debts = 0;

  constructor(
    private readonly wiring: Wiring,
    readonly arrival: Arrival,
    readonly index: number,
    /** Called whenever it may have given its executor something to send. */
    private readonly changed: (held: HeldTuple) => void,
  ) {}

  /** Only for a tuple that is not tracked. */
  get origin(): number {
    return this.arrival.owner(this.index);
  }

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

  fail(reason: string): void {
    if (this.state !== 'open') return;
    this.wiring.fail(this.arrival, this.index, reason);
    this.drop();
  }

  /** Ends it with no word to its tree, which is being seen to in another way. */
  drop(): void {
    this.settled = true;
    if (this.state === 'open') this.state = 'dropped';
    this.changed(this);
  }

  private ackIfDone(): void {
    if (this.settled && this.debts === 0 && this.state === 'open') {
      this.state = 'acked';
      this.wiring.ack(this.arrival, this.index);
    }
    this.changed(this);
  }
}

/** A tuple with several anchors starts a tree of its own, whose fate is passed on to each of them. */
export class Junction implements Tree {
  constructor(private readonly anchors: readonly HeldTuple[]) {
    for (const anchor of anchors) anchor.owe();
  }

  done(): void {
    for (const anchor of this.anchors) anchor.repay();
  }

  failed(reason: string): void {
    for (const anchor of this.anchors) anchor.fail(reason);
  }
}
