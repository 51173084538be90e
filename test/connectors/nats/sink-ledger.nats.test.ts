import { setTimeout as pause } from 'node:timers/promises';
import { connect, headers } from 'nats';
import { jetStreamSink, kvSink } from 'natstorm/nats';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { numbers, range } from '../../support/local-rig.js';
import { TestNatsServer } from '../../support/nats-server.js';
import { useServer } from './server.js';

const nats = useServer();

const WINDOW_MS = 100;
const forgetful = { duplicate_window: WINDOW_MS * 1e6 };
const CHECKPOINTED = { guarantee: 'exactly-once', checkpointEvery: '50ms' };
const into = (source, last, options?) => (t) =>
  void t.bolt('sink', last, { inputs: [t.spout('source', source, options).shuffle()] });
const numbersIn = async (stream: string) => (await nats.read(stream)).map((message) => message.json().n);
let runs = 0;

/** Resolves once the stream has forgotten the id of every message that it has stored so far. */
async function outlastWindow() {
  const probe = await nats.stream(forgetful);
  const send = () => nats.client.jetstream().publish(`${probe}.a`, '', { msgID: 'probe' });
  await send();
  await pause(2 * WINDOW_MS);
  await eventually('an id to be forgotten', async () => !(await send()).duplicate);
}

/**
 * Calls a sink's hooks as a task would. `fate` says what becomes of the message with each number: it is "lost" on
 * its way, or stored but "unanswered".
 */
async function taskOf(sink, run: string, fate = (_n: number) => 'stored') {
  const through = new Proxy(nats.client, {
    get: (client, name) =>
      name !== 'request'
        ? client[name]
        : async (subject, data, options) => {
            const n = /^{"n":(\d+)/.exec(Buffer.from(data).toString())?.[1];
            const its = n === undefined ? 'stored' : fate(Number(n));
            const reply = its === 'lost' || (await client.request(subject, data, options));
            if (its !== 'stored') throw new Error('cut off');
            return reply;
          },
  });
  const [report, reject] = [vi.fn(), vi.fn(async () => {})];
  const use = async () => ({ current: async () => through });
  const self = await sink.prepare({ topology: { name: 'test' }, component: 'sink', use, report });
  const id = { run, task: 'sink/0' };
  const { signal } = new AbortController();
  return {
    reject,
    reports: () => report.mock.calls.map(([error]) => error.message),
    lastCommitted: () => sink.lastCommitted(id, self),
    commit: (checkpoint: number, ns: number[]) =>
      sink.commit({ tuples: ns.map((n) => ({ n })), id: { ...id, checkpoint }, signal, reject }, self),
  };
}

describe('jetStreamSink, after an outage that outlasts the duplicate window', () => {
  it.each([
    ['its own ids', {}, undefined],
    ["the user's ids", {}, ({ n }) => n],
    ['a work queue', { retention: 'workqueue' }, undefined],
  ])('stores the rest of a batch that was cut off, among other writers: %s', async (_, config, id) => {
    const streams = [await nats.stream({ ...forgetful, ...config }), await nats.stream(forgetful)];
    const sink = jetStreamSink({ subject: ({ n }) => `${streams[n % 2]}.${n % 7}`, id });
    const run = `r${++runs}`;
    const others = () => nats.fill(() => `${streams[0]}.other`, Array(50).fill(-1));
    const batch = range(1300).slice(100);

    const first = await taskOf(sink, run, (n) => (n < 700 ? 'stored' : n < 900 ? 'unanswered' : 'lost'));
    await first.commit(1, range(100));
    await others();
    await expect(first.commit(2, batch)).rejects.toThrow('cut off');
    await others();
    const second = await taskOf(sink, run, (n) => (n < 1000 ? 'unanswered' : 'lost'));
    await expect(second.commit(2, batch)).rejects.toThrow('cut off');
    await outlastWindow();

    const third = await taskOf(sink, run);
    expect(await third.lastCommitted()).toBe(2);
    await third.commit(1, range(100));
    await third.commit(2, batch);
    await third.commit(2, batch);
    for (const [at, stream] of streams.entries())
      expect((await numbersIn(stream)).filter((n) => n >= 0)).toEqual(
        range(1300).filter((n) => n % 2 === at),
      );
    expect(third.reports()).toEqual([]);
  });

  it('says so if the stream has removed the messages that were in doubt', async () => {
    const [stream, run] = [await nats.stream(forgetful), `r${++runs}`];
    const sink = jetStreamSink({ subject: `${stream}.a` });
    await expect((await taskOf(sink, run, () => 'unanswered')).commit(1, range(3))).rejects.toThrow();
    await nats.admin.streams.purge(stream, { keep: 1 });
    await outlastWindow();
    const task = await taskOf(sink, run);
    await task.commit(1, range(3));
    expect(task.reports()).toEqual([expect.stringContaining('up to 2 messages may be stored twice')]);
  });

  it('repeats nothing in a topology whose worker died after a write', async () => {
    const [stream, rig] = [await nats.stream(forgetful), new LiveRig()];
    const plain = jetStreamSink({ subject: `${stream}.a` });
    let written = false;
    async function commit(batch, self) {
      await plain.commit(batch, self);
      if (written) return;
      await outlastWindow();
      written = true;
      await new Promise(() => {});
    }
    await rig.submit(into(numbers(300), { ...plain, commit }, { rate: '1000/s' }), CHECKPOINTED);
    await rig.until(() => written);
    await rig.crash('sink');
    await rig.wait();
    expect(await numbersIn(stream)).toEqual(range(300));
  });
});

describe('when JetStream has lost writes', () => {
  it('a sink that is ahead of its checkpoint stops, and a skip loses nothing', async () => {
    const [stream, rig] = [await nats.stream(), new LiveRig()];
    const plain = jetStreamSink({ subject: `${stream}.a` });
    async function prepare(task) {
      // What a run whose checkpoints were lost has left behind.
      await (await taskOf(plain, task.topology.run)).commit(1000, [-1]);
      return plain.prepare(task);
    }
    await expect(rig.submit(into(numbers(5), { ...plain, prepare }), CHECKPOINTED)).rejects.toThrow(
      'has written up to checkpoint 1000',
    );
    await eventually('a skip', () => rig.skip('sink'));
    await rig.wait();
    expect(await numbersIn(stream)).toEqual([-1, ...range(5)]);
  });

  it('the stream makes up for a ledger that has gone back', async () => {
    const [stream, run] = [await nats.stream(), `r${++runs}`];
    const sink = jetStreamSink({ subject: `${stream}.a` });
    await (await taskOf(sink, run)).commit(1, [0]);
    const fields = headers();
    fields.set('Nats-Msg-Id', `${run}.sink/0.2.0`);
    await nats.client.request(`${stream}.a`, '{"n":1}', { headers: fields });
    const sent = [];
    const task = await taskOf(sink, run, (n) => (sent.push(n), 'stored'));
    expect(await task.lastCommitted()).toBe(2);
    await task.commit(2, [1, 2]);
    expect([sent, await numbersIn(stream)]).toEqual([[2], [0, 1, 2]]);
  });

  it('kvSink puts no older value over one that its ledger lacks', async () => {
    const [bucket, run] = [await nats.client.jetstream().views.kv('back'), `r${++runs}`];
    const sink = kvSink({ bucket: 'back', key: () => 'n' });
    const first = await taskOf(sink, run);
    await first.commit(1, [0]);
    const ledger = await nats.client
      .jetstream()
      .views.kv('natstorm-sinks', { bindOnly: true, allow_direct: false });
    const older = await ledger.get(`${run}.sink/0`);
    await first.commit(2, [1, 2]);
    await ledger.put(older.key, older.value);
    const second = await taskOf(sink, run);
    expect(await second.lastCommitted()).toBe(2);
    await second.commit(2, [1, 2]);
    expect((await bucket.get('n')).json()).toEqual({ n: 2 });
  });

  it.each([
    ['at a restart', true, 0],
    ['while the task runs', false, 0],
    ['though others have filled it again', true, 5],
  ])('a stream that has gone back is reported once, %s', async (_, restarts, others) => {
    const [stream, run] = [await nats.stream(), `r${++runs}`];
    const sink = jetStreamSink({ subject: `${stream}.a` });
    let task = await taskOf(sink, run);
    await task.commit(1, range(3));
    await nats.admin.streams.delete(stream);
    await nats.admin.streams.add({ name: stream, subjects: [`${stream}.>`] });
    await nats.fill(() => `${stream}.other`, Array(others).fill(-1));
    if (restarts) expect(await (task = await taskOf(sink, run)).lastCommitted()).toBe(1);
    await task.commit(2, [3]);
    await nats.admin.streams.purge(stream);
    await task.commit(3, [4]);
    expect(task.reports()).toEqual([expect.stringContaining('the message that the sink stored as number 3')]);
    expect(await nats.count(stream)).toBe(1);
  });
});

it('kvSink puts no value twice, and no older one over a newer', async () => {
  const [bucket, run] = [await nats.client.jetstream().views.kv('once', { history: 10 }), `r${++runs}`];
  const sink = kvSink({ bucket: 'once', key: ({ n }) => n % 2 });
  const first = await taskOf(sink, run, (n) => (n === 2 || n === 5 ? 'lost' : 'stored'));
  await first.commit(1, [0, 1]);
  await expect(first.commit(2, [2, 3, 4, 5])).rejects.toThrow('cut off');
  const second = await taskOf(sink, run);
  expect(await second.lastCommitted()).toBe(2);
  await second.commit(1, [0, 1]);
  await second.commit(2, [2, 3, 4, 5]);
  expect(await numbersIn('KV_once')).toEqual([0, 1, 3, 4, 5]);
  expect((await bucket.get('0')).json()).toEqual({ n: 4 });
});

it('a user who may only publish is told of "ledger: false", which works', async () => {
  const server = await TestNatsServer.start({
    config: `authorization { timeout: 30, users [
      { user: admin, password: a }
      { user: writer, password: w, permissions { publish: "out" } }
    ] }`,
  });
  onTestFinished(() => server.stop());
  const admin = await connect({ servers: server.url, user: 'admin', pass: 'a' });
  onTestFinished(() => admin.close());
  const { streams } = await admin.jetstreamManager();
  await streams.add({ name: 'OUT', subjects: ['out'] });
  const options = { subject: 'out', servers: server.url, access: { user: 'writer', password: 'w' } };

  await expect(new LiveRig().submit(into(numbers(3), jetStreamSink(options)), CHECKPOINTED)).rejects.toThrow(
    /"natstorm-sinks".*Permissions Violation.*"ledger: false"/,
  );
  await new LiveRig().complete(into(numbers(3), jetStreamSink({ ...options, ledger: false })), CHECKPOINTED);
  expect((await streams.info('OUT')).state.messages).toBe(3);
});
