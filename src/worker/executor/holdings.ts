import type { Component } from '../tuples/component.js';
import type { Emission } from '../tuples/emission.js';
import type { Arrival } from './arrival.js';
import type { Verdict } from './call.js';
import { HeldTuple, Junction } from './held-tuple.js';
import type { Surroundings } from './surroundings.js';
import type { Wiring } from './wiring.js';

/** With this many dead letters still to be stored, a task takes no more input. */
const MAX_UNBURIED = 32;
const MAX_REASON_LENGTH = 4000;

/** The tuples that one bolt task has taken, and is not yet done with. */
export class Holdings {
  /** Dead letters that are still being stored. */
  unburied = 0;
  private readonly unsettled = new Set<HeldTuple>();

  constructor(
    private readonly component: Component,
    private readonly taskIndex: number,
    private readonly surroundings: Surroundings,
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
    if (kind === 'fail') return held.fail(reason);
    if (kind === 'reject') this.bury(held, reason);
    held.ack();
  }

  /** Anchors that have been failed or dropped are replayed, so a tuple with only those need not be sent. */
  sendAnchored(emission: Emission, anchors: readonly HeldTuple[], wiring: Wiring | undefined): void {
    const open = anchors.filter(({ state }) => state === 'open');
    if (open.length === 1) wiring!.sendChild(emission, open[0]!.arrival, open[0]!.index);
    else if (open.length > 1) wiring!.sendRoot(emission, new Junction(open));
    for (const anchor of anchors) anchor.repay();
  }

  /** Ages every hold, and fails those past the timeout. Returns how many that was. */
  age(ms: number, timeoutMs: number, reason: string): number {
    const expired = [...this.unsettled].filter((held) => (held.ageMs += ms) > timeoutMs);
    for (const held of expired) held.fail(reason);
    return expired.length;
  }

  /** At the end of a generation, when their trees replay. */
  dropAll(): void {
    for (const held of this.unsettled) held.drop();
  }

  private bury(held: HeldTuple, error: string): void {
    const { arrival, index } = held;
    const { name, from, stream } = this.component.inputs[arrival.input(index)]!.spec;
    held.owe();
    this.unburied++;
    const letter = {
      component: this.component.name,
      taskIndex: this.taskIndex,
      input: { name, from, stream },
      tuple: arrival.read(index),
      error: error.slice(0, MAX_REASON_LENGTH),
    };
    void this.surroundings.bury(letter).then(() => {
      this.unburied--;
      held.repay();
    });
  }

  private readonly changed = (held: HeldTuple): void => {
    if (held.settled) this.unsettled.delete(held);
    this.wake();
  };
}
