import { connect } from 'nats';
import { bolt, iterableSpout } from 'natstorm';
import { jetStreamSink, kvSink, natsConnection, subjectSpout } from 'natstorm/nats';
import { describe, expect, it, onTestFinished } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { never, numbers, range, sink, sorted } from '../../support/local-rig.js';
import { TestNatsServer } from '../../support/nats-server.js';
import { useServer } from './server.js';

const nats = useServer();

const listed = (tuples) => iterableSpout({ fields: Object.keys(tuples[0]), open: () => tuples });
const into = (source, last, options?) => (t) =>
  void t.bolt('sink', last, { inputs: [t.spout('source', source, options).shuffle()] });

describe('jetStreamSink', () => {
  it('writes each tuple in order, equal ones too', async () => {
    const stream = await nats.stream();
    const tuples = [...range(1200), 5, 5].map((n) => ({ n }));
    await new LiveRig().complete(
      into(listed(tuples), jetStreamSink({ subject: ({ n }) => `${stream}.${n % 2}` })),
    );
    const stored = await nats.read(stream);
    expect(stored.map((message) => message.json())).toEqual(tuples);
    expect(stored[1].subject).toBe(`${stream}.1`);
  });

  it.each([
    ['at-least-once', ({ n }) => `a b\r\n${n}`],
    ['exactly-once', undefined],
  ])('stores nothing twice when a crash follows a write, %s', async (guarantee, id) => {
    const [stream, rig] = [await nats.stream(), new LiveRig()];
    const plain = jetStreamSink({ subject: `${stream}.a`, id });
    // The first write succeeds, and its worker dies before it can say so.
    let written = false;
    const stalling =
      (hook) =>
      async (...args) => {
        await plain[hook](...args);
        if (written || (await nats.count(stream)) === 0) return;
        written = true;
        await never();
      };
    const last = { ...plain, tick: stalling('tick'), commit: stalling('commit') };
    await rig.submit(into(numbers(300), last, { rate: '1000/s' }), { guarantee, checkpointEvery: '50ms' });
    await rig.until(() => written);
    await rig.crash('sink');
    await rig.wait();
    expect(sorted((await nats.read(stream)).map((message) => message.json().n))).toEqual(range(300));
  });

  it('makes dead letters of tuples that can never be stored, and stores the rest', async () => {
    const [stream, rig] = [await nats.stream({ max_msg_size: 1000 }), new LiveRig()];
    const good = { to: `${stream}.a`, id: 1, size: 1 };
    const bad = [
      { to: `${stream}.a b` },
      { to: `${stream}.*` },
      { to: `$JS.API.STREAM.PURGE.${stream}` },
      { id: null },
      { size: 2000 },
      { size: 2e6 },
    ];
    const tuples = [
      good,
      ...bad.map((change, at) => ({ ...good, id: at + 10, ...change })),
      { ...good, id: 2 },
    ];
    const last = jetStreamSink({
      subject: ({ to }) => to,
      id: ({ id }) => id,
      data: ({ size }) => 'x'.repeat(size),
    });
    await rig.complete(into(listed(tuples), last));
    expect((await nats.read(stream)).map((message) => message.string())).toEqual(['x', 'x']);
    expect(
      (await rig.deadLetters())
        .map(({ error }) => /valid subject|reserved|its id|refused it|max_payload/.exec(error)?.[0])
        .sort(),
    ).toEqual(['its id', 'max_payload', 'refused it', 'reserved', 'valid subject', 'valid subject']);
  });

  it('waits for a stream that is missing', async () => {
    const rig = new LiveRig();
    await rig.submit(into(numbers(3), jetStreamSink({ subject: 'LATE.a' })));
    await rig.error(/no stream takes that subject/);
    await nats.admin.streams.add({ name: 'LATE', subjects: ['LATE.>'] });
    await rig.wait();
    expect(await nats.count('LATE')).toBe(3);
  });
});

describe('kvSink', () => {
  it.each(['at-least-once', 'exactly-once'])(
    "leaves each key's last value, deletes on null, and rejects a bad key, %s",
    async (guarantee) => {
      const [bucket, rig] = [await nats.client.jetstream().views.kv(guarantee), new LiveRig()];
      const last = kvSink({
        bucket: guarantee,
        key: ({ n }) => (n === 50 ? 'no *' : `k.${n % 3}`),
        value: ({ n }) => (n === 99 ? null : { n }),
      });
      await rig.complete(into(numbers(100), last), { guarantee });
      const [deleted, ...kept] = await Promise.all(range(3).map((n) => bucket.get(`k.${n}`)));
      expect([deleted.operation, ...kept.map((entry) => entry.json())]).toEqual([
        'DEL',
        { n: 97 },
        { n: 98 },
      ]);
      expect(await rig.deadLetters()).toMatchObject([
        { tuple: { n: 50 }, error: expect.stringContaining('its key is "no *"') },
      ]);
    },
  );

  it('names a bucket that is missing', async () => {
    await expect(
      new LiveRig().complete(into(numbers(1), kvSink({ bucket: 'none', key: ({ n }) => n }))),
    ).rejects.toThrow('the bucket "none" does not exist');
  });
});

describe('subjectSpout', () => {
  it.each(['at-least-once', 'exactly-once'])(
    'shares a subject among its tasks, and rejects what is not JSON, %s',
    async (guarantee) => {
      const [rig, got] = [new LiveRig(), sink()];
      await rig.submit(
        into(subjectSpout({ subject: 'plain.*', fields: ['n'] }), got.bolt, { parallelism: 2 }),
        { guarantee, checkpointEvery: '50ms' },
      );
      nats.client.publish('plain.a', 'nonsense');
      for (const n of range(500)) nats.client.publish('plain.b', JSON.stringify({ n, extra: 1 }));
      await rig.until(() => got.tuples.length === 500);
      expect(await rig.letters(1)).toMatchObject([{ tuple: { subject: 'plain.a', data: 'nonsense' } }]);
      expect(sorted(got.ns())).toEqual(range(500));
    },
  );

  it('keeps a bounded amount while it is inactive, and accounts for the rest', async () => {
    const [rig, got] = [new LiveRig(), sink()];
    const source = subjectSpout({
      subject: 'flood',
      fields: ['n'],
      parse: ({ data }) => ({ n: data.length }),
    });
    await rig.submit(into(source, got.bolt));
    await rig.deactivate();
    for (let sent = 0; sent < 80; sent++) {
      nats.client.publish('flood', new Uint8Array(1_000_000));
      await nats.client.flush();
    }
    await rig.activate();
    const dropped = async () => (await rig.deadLetters()).reduce((sum, { tuple }) => sum + tuple.dropped, 0);
    await eventually(
      'every message to be accounted for',
      async () => got.tuples.length + (await dropped()) === 80,
    );
    expect(await dropped()).toBeGreaterThan(0);
  });

  it('needs neither JetStream nor large messages of a server that it names', async () => {
    const server = await TestNatsServer.start({ jetStream: false, config: 'max_payload: 512KB' });
    onTestFinished(() => server.stop());
    const client = await connect({ servers: server.url });
    onTestFinished(() => client.close());
    const [rig, got] = [new LiveRig(), sink()];
    await rig.submit(into(subjectSpout({ subject: 'small', fields: ['n'], servers: server.url }), got.bolt));
    client.publish('small', '{"n": 1}');
    await rig.until(() => got.tuples.length > 0);
    expect(got.tuples).toEqual([{ n: 1 }]);
  });

  it('listens again after a restart of the server', async () => {
    const [rig, got] = [new LiveRig(), sink()];
    await rig.submit(into(subjectSpout({ subject: 'again', fields: ['n'] }), got.bolt));
    await nats.restart();
    await rig.until(() => (nats.client.publish('again', '{"n": 1}'), got.tuples.length > 0));
    expect(got.tuples[0]).toEqual({ n: 1 });
  });
});

it("gives any bolt the cluster's connection", async () => {
  const heard = nats.client.subscribe('shout', { max: 1 });
  await nats.client.flush();
  const shout = bolt({
    prepare: (task) => task.use(natsConnection()),
    execute: async ({ n }, _out, connection) => (await connection.current()).publish('shout', `n is ${n}`),
  });
  await new LiveRig().complete(into(numbers(1), shout));
  expect((await heard[Symbol.asyncIterator]().next()).value.string()).toBe('n is 0');
});
