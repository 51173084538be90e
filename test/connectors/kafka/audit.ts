import type { JavaPeer } from '../../support/kafka/peer.js';

export interface Event {
  n: number;
  key: string;
  at: number;
}

/** A hundred to a second. */
export const eventOf = (n: number): Event => ({ n, key: `k${n % 7}`, at: Date.UTC(2024, 0) + n * 10 });

/** Makes the topics of fixtures/windows.ts and fixtures/relay.ts. */
export function createTopics(java: JavaPeer, input: string, partitions: number) {
  return Promise.all(
    ['', '-copy', '-counts', '-relay'].map((suffix) => java.create(input + suffix, partitions)),
  );
}

/** What the windows of these events must be, as sorted lines. */
export function windowsOf(events: Event[]) {
  const counts = new Map<string, number>();
  for (const { key, at } of events) {
    const window = `${key} ${at - (at % 1000)}`;
    counts.set(window, (counts.get(window) ?? 0) + 1);
  }
  return [...counts].map((entry) => entry.join(' ')).sort();
}

export async function windowsIn(java: JavaPeer, topic: string) {
  return (await java.values(topic)).map(({ key, start, n }) => `${key} ${+new Date(start)} ${n}`).sort();
}
