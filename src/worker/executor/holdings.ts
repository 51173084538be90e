import type { Failures } from '../../cluster/watch-messages.js';
import type { Emission } from '../tuples/emission.js';
import type { Arrival } from './arrival.js';
import type { Verdict } from './call.js';
import { HeldTuple, Junction } from './held-tuple.js';
import { MAX_UNBURIED } from './letter.js';
import type { Wiring } from './wiring.js';

/** The tuples that one bolt task has taken, and is not yet done with. */
export class Holdings {
  /** Dead letters that are still being stored. */
  unburied = 0;
  private readonly unsettled = new Set<HeldTuple>();
  private blends = 0;

  constructor(
    /** Whether a tuple with several anchors has to be tracked for each. */
    private readonly tracked: boolean,
    private readonly failures: Failures,
    private readonly store: (input: number, tuple: Record<string, unknown>, error: string) => Promise<void>,
    private readonly wake: () => void,
  ) {}

  /** How many the bolt has yet to ack, fail or reject. */
  get size(): number {
    return this.unsettled.size;
  }

  get backedUp(): boolean {
    return this.unburied >= MAX_UNBURIED;
  }

  hold(wiring: Wiring, arrival: Arrival, index: number): HeldTuple {
    const held = new HeldTuple(wiring, arrival, index, this.changed);
    this.unsettled.add(held);
    if (wiring.closed) held.drop();
    return held;
  }

  judge(held: HeldTuple, { kind, reason }: Verdict): void {
    if (held.settled) return;
    if (kind !== 'ack') this.failures[kind === 'fail' ? 'failed' : 'rejected']++;
    if (kind === 'fail') return held.fail(reason);
    if (kind === 'reject') this.bury(held, reason);
    held.ack();
  }

  /** Anchors that have been failed or dropped are replayed, so a tuple with only those need not be sent. */
  sendAnchored(emission: Emission, anchors: readonly HeldTuple[], wiring: Wiring | undefined): void {
    const open = anchors.filter(({ state }) => state === 'open');
    if (open.length > 1 && this.tracked) wiring!.sendRoot(emission, new Junction(open));
    else if (open.some((held) => held.origin !== open[0]!.origin))
      wiring!.sendBlended(emission, this.nextOrigin(open));
    else if (open.length > 0) wiring!.sendChild(emission, open[0]!.arrival, open[0]!.index);
    for (const anchor of anchors) anchor.repay();
  }

  /** Ages every hold, and fails those past the timeout. Returns how many that was. */
  age(ms: number, timeoutMs: number, reason: string): number {
    const expired = [...this.unsettled].filter((held) => (held.ageMs += ms) > timeoutMs);
    for (const held of expired) held.fail(reason);
    this.failures.timedOut += expired.length;
    return expired.length;
  }

  /** At the end of a generation, when their trees replay. */
  dropAll(): void {
    for (const held of this.unsettled) held.drop();
  }

  /** A tuple can name only one origin, so they take turns, and event time hears of each. */
  private nextOrigin(anchors: readonly HeldTuple[]): number {
    const origins = [...new Set(anchors.map(({ origin }) => origin))].sort((a, b) => a - b);
    return origins[this.blends++ % origins.length]!;
  }

  private bury(held: HeldTuple, error: string): void {
    const { arrival, index } = held;
    held.owe();
    this.unburied++;
    void this.store(arrival.input(index), arrival.read(index), error).then(() => {
      this.unburied--;
      held.repay();
    });
  }

  private readonly changed = (held: HeldTuple): void => {
    if (held.settled) this.unsettled.delete(held);
    this.wake();
  };
}
