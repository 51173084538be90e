import { setTimeout as pause } from 'node:timers/promises';
import { bolt, topology } from 'natstorm';
import { jetStreamSpout } from 'natstorm/nats';
import { testTopology } from 'natstorm/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { NAME, range, sink, sorted } from '../../support/local-rig.js';
import { TestNatsServer } from '../../support/nats-server.js';
import { useServer } from './server.js';

const nats = useServer();

async function read(options, { last = undefined, placing = {}, ...settings } = {}) {
  const [rig, got] = [new LiveRig(), sink()];
  const source = jetStreamSpout({ fields: ['n'], ...options });
  await rig.submit(
    (t) => t.bolt('sink', last ?? got.bolt, { inputs: [t.spout('source', source, placing).shuffle()] }),
    {
      workers: 2,
      checkpointEvery: '50ms',
      ...settings,
    },
  );
  return { rig, got, has: (count) => rig.until(() => got.tuples.length >= count) };
}

const storedPast = (rig, sequence) =>
  eventually('the position to be stored', async () =>
    (await rig.positions()).some(({ next }) => next > sequence),
  );

it('makes a dead letter if parse passes on an integer that json() has rounded, and only then', async () => {
  const stream = await nats.stream();
  for (const data of ['{"n": 9007199254740993}', '{"n": 1, "id": 9007199254740993}'])
    await nats.client.jetstream().publish(`${stream}.a`, data);
  const { rig, got, has } = await read({ stream, parse: (message) => message.json() });
  await has(1);
  expect(got.ns()).toEqual([1]);
  const [letter] = await rig.letters(1);
  expect(letter.error).toContain('it holds 9007199254740993, which JavaScript would round');
});

it('emits the declared members of JSON, and makes a dead letter of each message that gives no tuple', async () => {
  const stream = await nats.stream();
  const bad = [
    '{"n": ',
    '[1]',
    '{"other": 1}',
    Buffer.from([0xff, 0x7b]),
    '{"n": {"__proto__": 1}}',
    '{"n": 12345678901234567891}',
    '',
  ];
  for (const data of ['\ufeff{"n": 1, "extra": true}', ...bad, '{"n": 2}'])
    await nats.client.jetstream().publish(`${stream}.a`, data);
  const { rig, got, has } = await read({ stream });
  await has(2);
  expect(got.tuples).toEqual([{ n: 1 }, { n: 2 }]);
  const letters = await rig.letters(bad.length);
  expect(letters.map(({ tuple }) => tuple)).toEqual(
    bad.map((data, at) => ({ stream, sequence: at + 2, subject: `${stream}.a`, data })),
  );
  expect(letters[0].error).toMatch(/not JSON/);
});

it('gives parse the whole message, and passes over those that it drops', async () => {
  const stream = await nats.stream();
  await nats.fill(() => `${stream}.a`, range(4));
  const parse = (message) =>
    message.json().n % 2 ? { n: [message.subject, message.sequence, message.time], more: 1 } : undefined;
  const { got, has } = await read({ stream, parse });
  await has(2);
  const times = (await nats.read(stream)).map(({ time }) => time.getTime());
  expect(got.ns()).toEqual([2, 4].map((sequence) => [`${stream}.a`, sequence, times[sequence - 1]]));
});

it('reads only the subjects asked for', async () => {
  const stream = await nats.stream();
  await nats.fill((n) => `${stream}.${'abc'[n % 3]}.x`, range(9));
  const { got, has } = await read({ stream, subjects: [`${stream}.a.*`, `${stream}.c.>`] });
  await has(6);
  expect(got.ns()).toEqual([0, 2, 3, 5, 6, 8]);
});

it('refuses a filter that can match nothing, but not one for a subject that the stream once took', async () => {
  const stream = await nats.stream();
  await expect(read({ stream, subjects: [`${stream}.a`, 'misspelt.*'] })).rejects.toThrow(
    `can match "misspelt.*", as it takes "${stream}.>"`,
  );
  await nats.fill(() => `${stream}.b`, [6]);
  await nats.fill(() => `${stream}.a`, [7]);
  await nats.admin.streams.update(stream, { subjects: [`${stream}.b`] });
  const { got, has } = await read({ stream, subjects: `${stream}.a` });
  await has(1);
  expect(got.ns()).toEqual([7]);
});

it.each(['now', 'a past time', 'a time after the last message'])('starts at %s', async (when) => {
  const stream = await nats.stream();
  const fill = (ns) => nats.fill(() => `${stream}.a`, ns);
  await fill([0, 1]);
  const between = new Date(Date.now() + 1);
  await eventually('that time to pass', () => Date.now() > between.getTime());
  if (when === 'a past time') await fill([2]);
  const { got, has } = await read({ stream, start: when === 'now' ? 'now' : between.toISOString() });
  await fill(when === 'a past time' ? [3] : [2, 3]);
  await has(2);
  expect(got.ns()).toEqual([2, 3]);
});

describe.each(['at-least-once', 'exactly-once'])('%s', (guarantee) => {
  it("shares a stream among tasks, keeps each subject's order, and goes on after a crash", async () => {
    const [stream, total] = [await nats.stream(), 3000];
    await nats.fill((n) => `${stream}.${n % 7}`, range(total / 2));
    const [seen, batches] = [[], new Map()];
    const last = bolt({
      ...(guarantee === 'exactly-once'
        ? {
            commit: ({ id, tuples }) =>
              void (
                batches.has(id.checkpoint) ||
                (batches.set(id.checkpoint, true), seen.push(...tuples.map(({ n }) => n)))
              ),
          }
        : { execute: ({ n }) => void seen.push(n) }),
    });
    const { rig } = await read(
      { stream },
      { guarantee, last, placing: { parallelism: 2, tasks: 3, rate: '3000/s' } },
    );
    await storedPast(rig, 100);
    await nats.fill((n) => `${stream}.${n % 7}`, range(total).slice(total / 2));
    await rig.crash('source');
    await rig.until(() => new Set(seen).size === total);

    const firsts = guarantee === 'exactly-once' ? seen : [...new Set(seen)];
    expect(sorted(firsts)).toEqual(range(total));
    const bySubject = (ns) => range(7).map((subject) => ns.filter((n) => n % 7 === subject));
    expect(bySubject(firsts)).toEqual(bySubject(range(total)));
    expect(seen.filter((n) => n < 7).length).toBeLessThan(14);
  });

  it('holds its start of "now" through a crash that comes before any message', async () => {
    const stream = await nats.stream();
    await nats.fill(() => `${stream}.a`, [0]);
    const { rig, got, has } = await read({ stream, start: 'now' }, { guarantee, checkpointEvery: '1h' });
    await rig.crash('source');
    await nats.fill(() => `${stream}.a`, [1]);
    await has(1);
    expect(got.ns()).toEqual([1]);
  });
});

it('fetches a bounded amount ahead of a topology that is held up, and reports the rest as lag', async () => {
  const stream = await nats.stream();
  await nats.fill(() => `${stream}.a`, range(10_000));
  const lags = [];
  const source = jetStreamSpout({ stream, fields: ['n'] });
  const open = (task) => source.open({ ...task, metrics: { lag: { set: (lag) => lags.push(lag) } } });
  const rig = new LiveRig();
  await rig.chain(
    { ...source, open },
    bolt({ execute: (_tuple, out) => pause(60_000, 0, { signal: out.signal }) }),
  );
  await nats.fill(() => `${stream}.a`, range(500));
  await rig.until(() => lags.at(-1) > 10_490);
  expect(lags.at(-1)).toBeLessThan(10_501);
  const [consumer] = await nats.admin.consumers.list(stream).next();
  expect(consumer.delivered.stream_seq).toBeLessThanOrEqual(4000);
});

describe('a stream that has been trimmed', () => {
  /** Holds the spout up with most of the stream unread, and purges that. */
  async function overtaken(options) {
    const stream = await nats.stream();
    await nats.fill(() => `${stream}.a`, range(6000));
    const ns = [];
    let release;
    const released = new Promise((resolve) => (release = resolve));
    const { rig } = await read(
      { stream, ...options },
      { last: bolt({ execute: ({ n }) => ns.push(n) === 1 && released }) },
    );
    // That is two whole pulls, unless one has expired half-way.
    const fetched = await eventually('a full backlog', async () => {
      const [{ delivered, num_waiting }] = await nats.admin.consumers.list(stream).next();
      return num_waiting === 0 && delivered.stream_seq > 2010 && delivered.stream_seq;
    });
    await nats.admin.streams.purge(stream, { seq: 5001 });
    release();
    return {
      rig,
      ns,
      fetched,
      gap: new RegExp(`removed messages ${fetched + 1} to 5000 before they were read`),
    };
  }

  it('stops the spout, naming the gap', async () => {
    const { rig, ns, fetched, gap } = await overtaken({});
    await rig.error(gap);
    await rig.until(() => ns.length >= fetched);
    expect(ns).toEqual(range(fetched));
  });

  it('is reported and read on, if the spout is told to skip', async () => {
    const { rig, ns, fetched, gap } = await overtaken({ skipTrimmed: true });
    await rig.until(() => ns.length === fetched + 1000);
    expect(ns).toEqual([...range(fetched), ...range(6000).slice(5000)]);
    await rig.error(gap);
  });

  it('is no error on a first start, nor for a message that was deleted before it', async () => {
    const stream = await nats.stream({ max_msgs: 3 });
    await nats.fill(() => `${stream}.a`, range(10));
    await nats.admin.streams.deleteMessage(stream, 9);
    const { rig, got, has } = await read({ stream });
    await has(2);
    expect([got.ns(), await rig.errors()]).toEqual([[7, 9], []]);
  });

  it('is no error for a quiet subject among busy ones, whose position keeps up', async () => {
    const stream = await nats.stream();
    const { rig, got, has } = await read({ stream, subjects: `${stream}.quiet` });
    await nats.fill(() => `${stream}.busy`, range(10));
    await storedPast(rig, 10);
    await nats.admin.streams.purge(stream);
    await rig.crash('source');
    await nats.fill(() => `${stream}.quiet`, [10]);
    await has(1);
    expect(got.ns()).toEqual([10]);
  });
});

it('reads on through a restart of the server, with nothing lost or repeated, and leaves no consumer', async () => {
  const stream = await nats.stream();
  await nats.fill(() => `${stream}.a`, range(100));
  const { rig, got, has } = await read({ stream });
  await has(100);
  await nats.server.kill();
  await rig.error(/cannot reach NATS/);
  await nats.restart();
  await nats.fill(() => `${stream}.a`, range(200).slice(100));
  await has(200);
  expect(got.ns()).toEqual(range(200));
  await rig.drive(rig.client.kill(NAME));
  await eventually(
    'the consumer to go',
    async () => (await nats.admin.streams.info(stream)).state.consumer_count === 0,
  );
});

it('names a stream that is missing, or that cannot be read twice', async () => {
  await expect(read({ stream: 'MISSING' })).rejects.toThrow('the stream "MISSING" does not exist');
  await expect(read({ stream: await nats.stream({ retention: 'workqueue' }) })).rejects.toThrow(
    'has workqueue retention',
  );
});

it.each([
  [{ stream: undefined }, /give a stream's name/],
  [{ stream: 'a.b' }, /give a stream's name/],
  [{ subjects: 'a b' }, /not a valid subject filter/],
  [{ start: 'yesterday' }, /give "beginning", "now", or a time/],
  [{ start: 1740823200 }, /give "2025-03-01T10:00:00.000Z"/],
  [{ end: '1740823200' }, /end of jetStreamSpout is 1740823200, which is not a date of this century/],
  [{ fields: 'n' }, /are not a list/],
])('refuses %j at once', (options, complaint) => {
  expect(() => jetStreamSpout({ stream: 'S', fields: ['n'], ...options })).toThrow(complaint);
});

describe('its server', () => {
  const stub = (name, value) => {
    const before = process.env[name];
    vi.stubEnv(name, value);
    onTestFinished(() => void vi.stubEnv(name, before));
  };

  it('must be named where there is no cluster', async () => {
    stub('NATS_URL', undefined);
    const source = jetStreamSpout({ stream: 'S', fields: ['n'] });
    const built = topology(
      't',
      (t) => void t.bolt('sink', sink().bolt, { inputs: [t.spout('source', source).shuffle()] }),
    );
    await expect(testTopology(built)).rejects.toThrow('set NATS_URL, or give the connector "servers"');
  });

  it("is reached with the cluster's credentials, which another server is never sent", async () => {
    const guarded = await TestNatsServer.start({ args: ['--auth', 'sesame'] });
    onTestFinished(() => guarded.stop());
    // Only a client that has been let in is told this.
    const admitted = 'the stream "S" does not exist';
    stub('NATS_URL', guarded.url);
    stub('NATS_TOKEN', 'sesame');
    await expect(read({ stream: 'S' })).rejects.toThrow(admitted);
    await expect(read({ stream: 'S', servers: guarded.url })).rejects.toThrow('refused the credentials');
    await expect(read({ stream: 'S', servers: guarded.url, access: { token: 'sesame' } })).rejects.toThrow(
      admitted,
    );
  });
});
