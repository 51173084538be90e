// What a list of deliveries shows.
import { KEYS, LANES, type Delivery } from './ledger-format.js';

type Deliveries = readonly Delivery[];

export const nameOf = ({ lane, n }: Pick<Delivery, 'lane' | 'n'>) => `${lane}:${n}`;

/** For each lane, one more than its highest number. */
export function reach(deliveries: Deliveries) {
  const ends = new Array<number>(LANES).fill(0);
  for (const { lane, n } of deliveries) ends[lane] = Math.max(ends[lane], n + 1);
  return ends;
}

/** The tuples that are missing, below their lane's end or below one that arrived. */
export function lost(deliveries: Deliveries, ends: readonly number[]) {
  const arrived = new Set(deliveries.map(nameOf));
  return reach(deliveries)
    .flatMap((length, lane) =>
      Array.from({ length: Math.max(length, ends[lane]) }, (_, n) => nameOf({ lane, n })),
    )
    .filter((name) => !arrived.has(name));
}

export function repeated(deliveries: Deliveries) {
  const arrived = new Set<string>();
  return deliveries.map(nameOf).filter((name) => arrived.has(name) || !arrived.add(name));
}

/** How many different tuples each key had. */
export function tuplesByKey(deliveries: Deliveries) {
  const counts = new Map<number, number>();
  for (const n of new Map(deliveries.map((tuple) => [nameOf(tuple), tuple.n])).values())
    counts.set(n % KEYS, (counts.get(n % KEYS) ?? 0) + 1);
  return counts;
}

/** The keys that reached more than one task of the sink. */
export function strayKeys(deliveries: Deliveries) {
  const homes = new Map<number, number>();
  const strays = new Set<number>();
  for (const { n, path } of deliveries) {
    const [task] = path.at(-1);
    if (!homes.has(n % KEYS)) homes.set(n % KEYS, task);
    if (homes.get(n % KEYS) !== task) strays.add(n % KEYS);
  }
  return [...strays];
}

/**
 * The longest time, from `since` on, for which some lane's unbroken run of numbers did not grow. Tuples that
 * get round a fault do not end the pause; the arrival of the oldest one missing does.
 */
export function longestPauseMs(deliveries: Deliveries, since: number) {
  const lanes = Array.from({ length: LANES }, () => ({ next: 0, ahead: new Set<number>(), grewAt: since }));
  let longest = 0;
  for (const { lane: index, n, at } of deliveries) {
    const lane = lanes[index];
    if (n > lane.next) lane.ahead.add(n);
    if (n !== lane.next) continue;
    do lane.next++;
    while (lane.ahead.delete(lane.next));
    longest = Math.max(longest, at - lane.grewAt);
    lane.grewAt = Math.max(lane.grewAt, at);
  }
  return longest;
}
