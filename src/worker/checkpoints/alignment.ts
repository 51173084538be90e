import type { Frame } from '../links/frames.js';
import type { Receiver } from '../links/receiver.js';

/** Aligns one executor's inputs: what comes behind a barrier waits until that barrier has come on every link. */
export class Alignment {
  private behind = new Map<Receiver, Frame[]>();

  constructor(private readonly links: number) {}

  get aligned(): boolean {
    return this.behind.size === this.links;
  }

  /** True if the frame is a barrier, or has to wait behind one. Credit bounds how many can. */
  keeps(frame: Frame, receiver: Receiver): boolean {
    const waiting = this.behind.get(receiver);
    if (waiting) waiting.push(frame);
    else if (frame.kind === 'barrier') this.behind.set(receiver, []);
    else return false;
    return true;
  }

  release(receive: (frame: Frame, receiver: Receiver) => void): void {
    const { behind } = this;
    this.behind = new Map();
    for (const [receiver, frames] of behind) for (const frame of frames) receive(frame, receiver);
  }
}
