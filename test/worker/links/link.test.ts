import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HEADER_SIZE } from '../../../src/worker/links/frames.js';
import { Receiver } from '../../../src/worker/links/links.js';
import { LINK_WEIGHT_LIMIT, Sender } from '../../../src/worker/links/links.js';

const tuples = (id: number, weight: number) => ({
  kind: 'tuples',
  headers: new Int32Array(HEADER_SIZE),
  values: [id],
  weight,
});

/** Both ends of a link, and the messages between them. */
class Link {
  readonly inFlight = [];
  readonly sender = new Sender((message) => this.inFlight.push(message));
  readonly receiver = new Receiver(1, 1);
  readonly received = [];
  readonly queue = [];
  now = 0;

  deliver(message) {
    if (message.type === 'credit') return this.sender.credit(message);
    const frame = this.receiver.accept(message);
    if (frame) this.received.push(frame);
    if (frame?.kind === 'tuples') this.queue.push(frame);
    this.grant();
  }

  deliverAll() {
    while (this.inFlight.length > 0) this.deliver(this.inFlight.shift());
  }

  take() {
    const frame = this.queue.shift();
    if (!frame) return;
    this.receiver.tuplesTaken++;
    this.receiver.weightTaken += frame.weight;
    this.grant();
  }

  private grant() {
    if (this.receiver.owesCredit) this.inFlight.push(this.receiver.grant(this.now));
  }
}

test('frames arrive in order, once each and within the bound, whatever is lost, repeated or late', () => {
  const action = fc.constantFrom(
    'send',
    'send',
    'mark',
    'deliver',
    'deliver',
    'drop',
    'repeat',
    'take',
    'probe',
  );
  const steps = fc.array(fc.tuple(action, fc.nat(300_000)), { maxLength: 200, size: 'max' });
  const property = fc.property(steps, (steps) => {
    const link = new Link();
    const sent = [];
    for (const [action, number] of steps) {
      const at = number % Math.max(1, link.inFlight.length);
      if (action === 'send' || action === 'mark') {
        sent.push(action === 'send' ? tuples(sent.length, number) : { kind: 'mark', wave: sent.length });
        link.sender.send(sent.at(-1));
      } else if (action === 'take') link.take();
      else if (action === 'probe') link.sender.probe();
      else if (action === 'drop') link.inFlight.splice(at, 1);
      else if (link.inFlight[at])
        link.deliver(action === 'repeat' ? link.inFlight[at] : link.inFlight.splice(at, 1)[0]);
      link.now += 10;
      expect(link.queue.reduce((sum, { weight }) => sum + weight, 0)).toBeLessThan(
        LINK_WEIGHT_LIMIT + 300_000,
      );
    }
    link.inFlight.length = 0;
    for (let round = 0; round < 100 && !link.sender.settled; round++) {
      link.sender.probe();
      link.deliverAll();
      while (link.queue.length > 0) link.take();
    }
    expect(link.received).toEqual(sent);
    expect(link.sender.settled).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a mark needs no credit', () => {
  const link = new Link();
  link.sender.send(tuples(0, 10));
  expect(link.sender.tupleCredit).toBe(0);
  link.sender.send({ kind: 'mark', wave: 1 });
  link.deliverAll();
  expect(link.received.map(({ kind }) => kind)).toEqual(['tuples', 'mark']);
});

test.each([
  [1000, 1, 2],
  [10, 10, 40],
  [0.1, 750, 1100],
])('a receiver that takes %d ms a tuple is sent from %i to %i ahead', (ms, least, most) => {
  const link = new Link();
  for (let step = 0; step < 20_000; step++) {
    while (link.sender.tupleCredit > 0) link.sender.send(tuples(0, 10));
    link.deliverAll();
    link.now += ms;
    link.take();
    link.deliverAll();
  }
  const ahead = link.queue.length + link.sender.tupleCredit;
  expect(ahead).toBeGreaterThanOrEqual(least);
  expect(ahead).toBeLessThanOrEqual(most);
});
