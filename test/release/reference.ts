// What the jobs must give, worked out with plain loops.
import { idsFrom, orders as allOrders, payment, shipments } from './inputs.js';
import { RECORDED_AT } from './store.js';

const DECADE_MS = 3650 * 86_400_000;

const orders = allOrders.filter(({ cents }) => cents >= 0);
const total = (some) => some.reduce((sum, { cents }) => sum + cents, 0);
const minuteOf = (at) => Math.floor(at / 60_000);

/** Each window of one user's orders, as `[orders, start, end]`. A count window has no bounds. */
const SHAPES = {
  tumbling: (own) => byTime(own, 60_000, 60_000),
  sliding: (own) => byTime(own, 60_000, 20_000),
  session: (own) => bySession(own, 10_500),
  count: (own) => byCount(own, 7, 7),
  'sliding-count': (own) => byCount(own, 6, 3),
};

function* byTime(own, length, slide) {
  for (let end = minuteOf(own[0].at) * 60_000; end - length <= own.at(-1).at; end += slide) {
    const within = own.filter(({ at }) => at >= end - length && at < end);
    if (within.length > 0) yield [within, end - length, end];
  }
}

function* bySession(own, gap) {
  let first = 0;
  for (const [index, { at }] of own.entries()) {
    if (own[index + 1]?.at < at + gap) continue;
    yield [own.slice(first, index + 1), own[first].at, at + gap];
    first = index + 1;
  }
}

function* byCount(own, count, slide) {
  for (let end = slide; end - slide < own.length; end += slide)
    yield [own.slice(Math.max(0, end - count), end)];
}

/** The rows of `shop`, as `[kind, key, value]`, in no set order. */
export function* shopResults() {
  for (const user of new Set(orders.map(({ user }) => user))) {
    const own = orders.filter((order) => order.user === user);
    const profile = {
      first: [own[0].at, user, null],
      firstCents: own[0].cents,
      total: total(own),
      ids: own.length,
      sevens: own.map(({ id }) => id).filter((id) => id % 10 === 7),
    };
    yield ['profile', user, profile];

    let passedAt = -Infinity;
    for (const { id, at } of own) {
      yield ['clock-window', user, id];
      if (at < passedAt + 20_500) continue;
      passedAt = at;
      yield ['event-ttl', user, id];
    }
    for (const [shape, windowsOf] of Object.entries(SHAPES)) {
      for (const [within, ...bounds] of windowsOf(own)) {
        yield [`${shape}-list`, user, [within.map(({ id }) => id), ...bounds]];
        yield [`${shape}-sum`, user, [total(within), ...bounds]];
      }
    }
  }
  for (const { id, at } of orders) {
    yield ['event-timer', id, at + 45_000];
    const shipment = shipments.find((other) => other.order === id && minuteOf(other.at) === minuteOf(at));
    yield ['join', id, shipment?.carrier ?? null];
  }
  for (const type of ['string', 'number', 'bigint', 'boolean']) yield ['key', type, type];
  yield ['clock-ttl', 'minute', false];
  yield ['clock-ttl', 'decade', Date.now() < RECORDED_AT + DECADE_MS];
  yield ['clock-timer', 'overdue', false];
  yield ['clock-timer', 'far', true];
}

/** The rows of `payments`, in order of id. */
export function balancesUpTo(last: number) {
  const payments = idsFrom(1, last).map(payment);
  return payments.map(({ id, user }) => ({
    id,
    balance: total(payments.filter((other) => other.user === user && other.id <= id)),
  }));
}
