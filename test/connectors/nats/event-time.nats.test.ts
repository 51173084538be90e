import { windowedBolt } from 'natstorm';
import { jetStreamSpout, subjectSpout } from 'natstorm/nats';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { range, sink } from '../../support/local-rig.js';
import { useServer } from './server.js';

const nats = useServer();

describe('what a spout says of its source', () => {
  /** Runs the spout and notes what it tells its output, until it has said that it is caught up. */
  async function untilCaughtUp(source) {
    const [rig, out] = [new LiveRig(), { emit: vi.fn(), caughtUp: vi.fn(), behind: vi.fn(), idle: vi.fn() }];
    function nextTuple(real, self) {
      // A spout that emits nothing is asked only after a pause.
      out.emit.mockImplementation((tuple) => real.emit(tuple));
      return source.nextTuple(out, self);
    }
    const watched = { ...source, nextTuple };
    await rig.submit((t) => void t.bolt('sink', sink().bolt, { inputs: [t.spout('s', watched).shuffle()] }));
    await rig.until(() => out.caughtUp.mock.calls.length > 0);
    return out;
  }

  it('jetStreamSpout names its stream and the time of storing, and is caught up only after the last message', async () => {
    const stream = await nats.stream();
    await nats.fill(() => `${stream}.a`, range(5000));
    const source = jetStreamSpout({ stream, fields: ['n'] });
    const { emit, caughtUp, idle } = await untilCaughtUp(source);
    const appendedAt = (await nats.admin.streams.getMessage(stream, { seq: 5000 })).time.getTime();
    expect(emit).toHaveBeenLastCalledWith({ n: 4999 }, { split: stream, appendedAt });
    expect(caughtUp.mock.invocationCallOrder[0]).toBeGreaterThan(emit.mock.invocationCallOrder.at(-1));
    expect(caughtUp).toHaveBeenCalledWith(stream);
    expect(idle).not.toHaveBeenCalled();
    expect([source.finite, source.splits(undefined)]).toEqual([false, [stream]]);
  });

  it('jetStreamSpout takes back that it is idle while its server is silent', async () => {
    const { behind } = await untilCaughtUp(jetStreamSpout({ stream: await nats.stream(), idleAfter: '2s' }));
    nats.server.freeze();
    onTestFinished(() => nats.server.thaw());
    await eventually('the spout to be behind', () => behind.mock.calls.length > 0);
  });

  it.each([undefined, '2s'])('a quiet spout is idle only with idleAfter: %s', async (idleAfter) => {
    const options = { fields: ['n'], idleAfter };
    const stream = await nats.stream();
    for (const source of [jetStreamSpout({ stream, ...options }), subjectSpout({ subject: 'a', ...options })])
      expect((await untilCaughtUp(source)).idle.mock.calls[0]).toEqual(idleAfter && [2000]);
  });
});

describe('windows over a stream', () => {
  /** Counts messages by the hundred, taking `n` for their time. */
  async function counting(options, ns: number[], parallelism = 1) {
    const [stream, rig, got] = [await nats.stream(), new LiveRig(), sink()];
    await nats.fill(() => `${stream}.a`, ns);
    const count = windowedBolt({
      window: { length: 100 },
      time: { field: 'n' },
      fields: ['n'],
      execute: ({ tuples }, out) => out.emit({ n: tuples.length }),
    });
    await rig.submit(
      (t) => {
        const source = t.spout('source', jetStreamSpout({ stream, fields: ['n'], ...options }), {
          parallelism,
        });
        const counts = t.bolt('count', count, { inputs: [source.global()] });
        t.bolt('sink', got.bolt, { inputs: [counts.shuffle()] });
      },
      { guarantee: 'exactly-once', checkpointEvery: '50ms' },
    );
    return { rig, got };
  }

  it('with an end, messages in any order are all counted', async () => {
    const { rig, got } = await counting({ end: 'now' }, range(3000).reverse());
    await rig.wait();
    expect(got.ns()).toEqual(Array(30).fill(100));
  });

  it('a task that has no subject of its own follows the other', async () => {
    const { rig, got } = await counting({}, range(250), 2);
    await rig.until(() => got.tuples.length >= 2);
    expect(got.ns()).toEqual([100, 100]);
  });

  it('with idleAfter, the last window fires', async () => {
    const { rig, got } = await counting({ idleAfter: '100ms' }, range(150));
    await rig.until(() => got.tuples.length >= 2);
    expect(got.ns()).toEqual([100, 50]);
  });
});
