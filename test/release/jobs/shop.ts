// A file and a glob, through every kind of state, timer and window, into files.
import { bolt, topology, windowedBolt, windowedJoin } from 'natstorm';
import { jsonLines, jsonLinesSink } from 'natstorm/files';
import { announce, HOST, paced } from './setting.js';

const FAR_FUTURE = Date.UTC(2500, 0);

const fields = ['kind', 'key', 'value'] as const;
const time = { field: 'at' } as const;

const check = bolt({
  fields: ['id', 'user', 'cents', 'at'],
  execute: (order, out) => (order.cents < 0 ? out.reject('its cents are negative') : out.emit(order)),
});

const profiles = bolt({
  fields,
  stateful: true,
  prepare: (task) => task.state('profiles'),
  execute({ id, user, cents, at }, _out, profiles) {
    if (!profiles.has(user)) {
      const first = { at: new Date(at), name: Buffer.from(user), cents: Float64Array.of(cents), none: null };
      profiles.set(user, { first, total: 2n ** 64n, ids: new Set(), byDigit: new Map() });
    }
    const profile = profiles.get(user);
    profile.total += BigInt(cents);
    profile.ids.add(id);
    profile.byDigit.set(id % 10, [...(profile.byDigit.get(id % 10) ?? []), id]);
  },
  finish(out, profiles) {
    // Each value is used in a way that only its own type allows.
    for (const [key, { first, total, ids, byDigit }] of profiles) {
      const value = {
        first: [first.at.getTime(), first.name.toString(), first.none],
        firstCents: first.cents[0],
        total: Number(total - 2n ** 64n),
        ids: ids.size,
        sevens: byDigit.get(7) ?? [],
      };
      out.emit({ kind: 'profile', key, value });
    }
  },
});

/** Keys of every type, and entries that expire by the clock. */
const firsts = bolt({
  fields,
  stateful: true,
  prepare: (task) => ({
    keys: task.state('keys'),
    minute: task.state('minute', { ttl: '1m' }),
    decade: task.state('decade', { ttl: '3650d' }),
  }),
  execute({ id }, _out, { keys, minute, decade }) {
    if (id !== 1) return;
    for (const key of ['7', 7, 7n, true]) keys.set(key, typeof key);
    for (const store of [minute, decade]) store.set('first', id);
  },
  finish(out, { keys, minute, decade }) {
    for (const key of ['7', 7, 7n, true]) out.emit({ kind: 'key', key: typeof key, value: keys.get(key) });
    for (const [key, store] of Object.entries({ minute, decade }))
      out.emit({ kind: 'clock-ttl', key, value: store.has('first') });
  },
});

/** Passes a user's order unless one was passed in the last 20.5 s of event time. */
const throttle = bolt({
  fields,
  stateful: true,
  time,
  keyedBy: ['user'],
  prepare: (task) => task.state('seen', { ttl: 20_500 }),
  execute({ id, user }, out, seen) {
    if (seen.has(user)) return;
    seen.set(user, true);
    out.emit({ kind: 'event-ttl', key: user, value: id });
  },
});

const reminders = bolt({
  fields,
  time,
  keyedBy: ['id'],
  prepare: (task) => task.timers,
  execute: ({ id, at }, _out, timers) => timers.set(id, at + 45_000),
  onTimer: ({ key, at }, out) => out.emit({ kind: 'event-timer', key, value: at }),
});

/** One timer is overdue when the run is resumed, and only the end of input fires the other. */
const alarms = bolt({
  fields,
  prepare: (task) => task.timers,
  execute({ id }, _out, timers) {
    if (id !== 1) return;
    timers.set('overdue', timers.now() + 3_600_000);
    timers.set('far', FAR_FUTURE);
  },
  onTimer: ({ key, at }, out) => out.emit({ kind: 'clock-timer', key, value: at === FAR_FUTURE }),
});

/** Which day an order falls in depends on when the test runs, so each is reported by itself. */
const daily = windowedBolt({
  fields,
  window: { length: '1d' },
  key: 'user',
  execute({ key, tuples }, out) {
    for (const { id } of tuples) out.emit({ kind: 'clock-window', key, value: id });
  },
});

const shipped = windowedJoin({
  fields,
  window: { length: '1m' },
  key: { left: 'id', right: 'order' },
  time,
  type: 'left',
  execute: ({ left, right }, out) => out.emit({ kind: 'join', key: left.id, value: right?.carrier ?? null }),
});

const SHAPES = {
  tumbling: { length: '1m' },
  sliding: { length: '1m', slide: '20s' },
  session: { gap: '10500ms' },
  count: { count: 7 },
  'sliding-count': { count: 6, slide: 3 },
};

const sum = { initial: () => 0, add: (sum, { cents }) => sum + cents, merge: (a, b) => a + b };

function windows(kind, window, aggregate) {
  return windowedBolt({
    fields,
    window,
    key: 'user',
    ...(!window.count && { time }),
    ...(aggregate && { aggregate }),
    execute({ key, start, end, tuples, value }, out) {
      const contents = aggregate ? value : tuples.map(({ id }) => id);
      out.emit({ kind, key, value: window.count ? [contents] : [contents, start, end] });
    },
  });
}

export default topology(
  'shop',
  (t, args) => {
    announce(args);
    const file = jsonLines(`${HOST}/in/orders.jsonl`, { fields: ['id', 'user', 'cents', 'at'] });
    const glob = jsonLines(`${HOST}/in/shipments-*.jsonl`, { fields: ['order', 'carrier', 'at'] });
    const orders = t.bolt('check', check, { inputs: [t.spout('orders', file, paced('20/s')).shuffle()] });
    const shipments = t.spout('shipments', glob, paced('10/s'));

    const by = (field) => ({ inputs: [orders.byFields(field)], parallelism: 2, tasks: 2 });
    const results = [
      // With the default number of tasks.
      t.bolt('profiles', profiles, { inputs: [orders.byFields('user')], parallelism: 2 }),
      t.bolt('firsts', firsts, { inputs: [orders.global()] }),
      t.bolt('throttle', throttle, by('user')),
      t.bolt('reminders', reminders, by('id')),
      t.bolt('alarms', alarms, { inputs: [orders.global()] }),
      t.bolt('daily', daily, by('user')),
      t.bolt('shipped', shipped, {
        inputs: { left: orders.byFields('id'), right: shipments.byFields('order') },
        tasks: 2,
      }),
      ...Object.entries(SHAPES).flatMap(([shape, window]) => [
        t.bolt(`${shape}-list`, windows(`${shape}-list`, window), by('user')),
        t.bolt(`${shape}-sum`, windows(`${shape}-sum`, window, sum), by('user')),
      ]),
    ];
    for (const name of ['current', 'behind']) {
      t.bolt(name, jsonLinesSink(`${HOST}/out/${name}.jsonl`), {
        inputs: results.map((result) => result.global()),
      });
    }
  },
  { workers: 2 },
);
