import { Queue } from '../queue.js';
import { HEADER_SIZE, type Credit, type Frame, type SenderMessage } from './frames.js';

/** The most weight that a link has on its way or waiting at the receiver, give or take a frame. */
export const LINK_WEIGHT_LIMIT = 1024 * 1024;

/** The sending end of a link. It numbers frames, keeps them until they are confirmed, and resends. */
export class Sender {
  private readonly unconfirmed = new Queue<Frame>();
  private confirmed = 0;
  private transmitted = 0;
  private tuplesQueued = 0;
  private tuplesTaken = 0;
  private weightQueued = 0;
  private weightTransmitted = 0;
  private weightTaken = 0;
  private window = 1;
  private heardSinceProbe = false;
  private resentFrom = -1;

  constructor(private readonly transmit: (message: SenderMessage) => void) {}

  /** How many more tuples the receiver wants. A call that has begun may overdraw it. */
  get tupleCredit(): number {
    return this.tuplesTaken + this.window - this.tuplesQueued;
  }

  get weightCredit(): number {
    return this.weightTaken + LINK_WEIGHT_LIMIT - this.weightQueued;
  }

  /** Whether it is owed nothing: no confirmation, and no credit to go on with. */
  get settled(): boolean {
    return this.unconfirmed.size === 0 && this.tupleCredit > 0 && this.weightCredit > 0;
  }

  send(frame: Frame): void {
    if (frame.kind === 'tuples') {
      this.tuplesQueued += frame.headers.length / HEADER_SIZE;
      this.weightQueued += frame.weight;
    }
    this.unconfirmed.push(frame);
    this.transmitWaiting();
  }

  credit(credit: Credit): void {
    if (credit.received < this.confirmed || credit.received > this.transmitted) return;
    if (credit.received > this.confirmed) this.heardSinceProbe = true;
    for (; this.confirmed < credit.received; this.confirmed++) this.unconfirmed.shift();
    if (credit.tuplesTaken >= this.tuplesTaken) {
      this.tuplesTaken = credit.tuplesTaken;
      this.weightTaken = credit.weightTaken;
      this.window = credit.window;
    }
    if (credit.missing) this.resend();
    this.transmitWaiting();
  }

  /** Called on a timer, since a lost last frame or a lost credit leaves no gap to notice. */
  probe(): void {
    if (!this.heardSinceProbe && !this.settled) this.transmit({ type: 'probe', sequence: this.transmitted });
    this.heardSinceProbe = false;
    this.resentFrom = -1;
  }

  private resend(): void {
    if (this.resentFrom === this.confirmed) return;
    this.resentFrom = this.confirmed;
    for (let index = 0; index < this.transmitted - this.confirmed; index++) {
      this.transmit({
        type: 'frame',
        sequence: this.confirmed + index + 1,
        frame: this.unconfirmed.at(index)!,
      });
    }
  }

  private transmitWaiting(): void {
    for (let frame; (frame = this.unconfirmed.at(this.transmitted - this.confirmed));) {
      if (frame.kind === 'tuples') {
        if (this.weightTransmitted - this.weightTaken >= LINK_WEIGHT_LIMIT) return;
        this.weightTransmitted += frame.weight;
      }
      this.transmit({ type: 'frame', sequence: ++this.transmitted, frame });
    }
  }
}
