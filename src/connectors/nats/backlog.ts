import type { Received } from './decoding.js';

/** The messages that a spout has been sent and has yet to emit, oldest first. */
export class Backlog<Item extends Received = Received> {
  bytes = 0;
  private front: Item[] = [];
  private back: Item[] = [];

  get size(): number {
    return this.front.length + this.back.length;
  }

  get first(): Item | undefined {
    return this.front.at(-1) ?? this.back[0];
  }

  add(message: Item): void {
    this.back.push(message);
    this.bytes += message.data.length;
  }

  take(): Item | undefined {
    if (this.front.length === 0) [this.front, this.back] = [this.back.reverse(), this.front];
    const message = this.front.pop();
    if (message) this.bytes -= message.data.length;
    return message;
  }
}
