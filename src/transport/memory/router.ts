import type { Cancel } from '../../platform/clock.js';
import type { BusMessage } from '../transport.js';
import { hasWildcard, matcher } from '../wildcards.js';

/** Returns whether the subscriber was there to be sent the message. */
type Subscriber = (message: BusMessage) => boolean;

/** The in-memory server's subscriptions. */
export class Router {
  private readonly exact = new Map<string, Set<Subscriber>>();
  private readonly wildcards = new Map<Subscriber, (subject: string) => boolean>();

  add(filter: string, subscriber: Subscriber): Cancel {
    if (hasWildcard(filter)) {
      this.wildcards.set(subscriber, matcher(filter));
      return () => void this.wildcards.delete(subscriber);
    }
    const subscribers = this.exact.get(filter) ?? new Set();
    this.exact.set(filter, subscribers.add(subscriber));
    return () => {
      if (subscribers.delete(subscriber) && subscribers.size === 0) this.exact.delete(filter);
    };
  }

  /** Returns whether anyone was listening. */
  route(message: BusMessage): boolean {
    let heard = false;
    for (const subscriber of this.exact.get(message.subject) ?? []) {
      if (subscriber(message)) heard = true;
    }
    for (const [subscriber, matches] of this.wildcards) {
      if (matches(message.subject) && subscriber(message)) heard = true;
    }
    return heard;
  }
}
