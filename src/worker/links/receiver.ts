import type { Credit, Frame, SenderMessage } from './frames.js';
import { LINK_WEIGHT_LIMIT } from './sender.js';

/** A link holds about this much of its receiver's work, so that even a slow bolt drains quickly. */
const PACE_MS = 200;
/** Past this many tuples it holds only a part of that, as every one that waits is work for the collector. */
const AMPLE_WINDOW = 1024;
const PART_PAST_AMPLE = 1 / 12;
export const MAX_WINDOW = 8192;
/** So that a sender need not keep many frames for want of a word. */
const CONFIRM_EVERY = 64;

/** The receiving end of a link. It lets frames through in order, once each, and grants credit. */
export class Receiver {
  /** Counted by whoever takes the tuples off the queue. */
  tuplesTaken = 0;
  weightTaken = 0;
  /** The last wave whose mark has come. */
  wave = 0;
  private received = 0;
  private missing = false;
  private gapReportedAt = -1;
  private asked = false;
  private granted: Credit = {
    type: 'credit',
    received: 0,
    missing: false,
    tuplesTaken: 0,
    weightTaken: 0,
    window: 1,
  };
  private grantedAt = 0;
  /** The tuples taken in about the last PACE_MS. */
  private pace = 0;

  constructor(
    readonly peer: number,
    /** The least window: enough to keep the receiver's tasks busy before it has a pace. */
    private readonly leastWindow: number,
  ) {}

  /** Returns the frame if it is the next in order. */
  accept(message: SenderMessage): Frame | undefined {
    if (message.type === 'probe') {
      this.asked = true;
      this.missing = message.sequence > this.received;
    } else if (message.sequence === this.received + 1) {
      if (this.received++ === 0) this.asked = true;
      this.missing = false;
      return message.frame;
    } else if (message.sequence > this.received && this.gapReportedAt !== this.received) {
      this.gapReportedAt = this.received;
      this.asked = this.missing = true;
    }
    return undefined;
  }

  /** Credit is not sent for every frame, but always well before the sender could run out. */
  get owesCredit(): boolean {
    const { granted } = this;
    return (
      this.asked ||
      (this.tuplesTaken - granted.tuplesTaken) * 4 >= granted.window ||
      (this.weightTaken - granted.weightTaken) * 4 >= LINK_WEIGHT_LIMIT ||
      this.received - granted.received >= CONFIRM_EVERY
    );
  }

  grant(now: number): Credit {
    const { received, missing, tuplesTaken, weightTaken } = this;
    const taken = tuplesTaken - this.granted.tuplesTaken;
    const spans = Math.max(0, now - this.grantedAt) / PACE_MS;
    this.pace = this.pace * Math.exp(-spans) + taken / Math.max(1, spans);
    this.grantedAt = now;
    this.asked = this.missing = false;
    const paced = Math.min(this.pace, Math.max(AMPLE_WINDOW, this.pace * PART_PAST_AMPLE));
    const window = Math.min(MAX_WINDOW, this.leastWindow + Math.floor(paced));
    return (this.granted = { type: 'credit', received, missing, tuplesTaken, weightTaken, window });
  }
}
