import { bolt, fatal, iterableSpout, resource, spout } from 'natstorm';
import { describe, expect, test } from 'vitest';
import { LocalRig, never, numbers, range, sink, sorted } from '../support/local-rig.js';

describe('hooks', () => {
  async function start(rig: LocalRig, { ends }) {
    const events: string[] = [];
    const note =
      (event: string, ms = 10) =>
      () =>
        rig.sleep(ms).then(() => void events.push(event));
    const db = resource('db', { open: note('db.open'), close: note('db.close') });
    let emitted = false;
    const source = spout({
      fields: ['n'],
      open: note('open', 1),
      activate: note('activate'),
      nextTuple(out) {
        if (!emitted) out.emit({ n: 1 });
        emitted = true;
        if (ends) out.end();
      },
      deactivate: note('deactivate'),
      close: note('close'),
    });
    const step = bolt({
      prepare: (task) => task.use(db).then(note('prepare')),
      execute: note('execute', 500),
      flush: note('flush'),
      finish: note('finish'),
      cleanup: note('cleanup'),
    });
    await rig.submit((t) => void t.bolt('step', step, { inputs: [t.spout('source', source).shuffle()] }), {
      workers: 1,
    });
    return events;
  }

  test('run in order from start to completion', async () => {
    const rig = new LocalRig();
    const events = await start(rig, { ends: true });
    await rig.wait();
    expect(events.join(' ')).toBe(
      'open db.open prepare activate execute flush finish deactivate close cleanup db.close',
    );
    expect(await rig.status()).toMatchObject({ status: 'completed', workers: [] });
  });

  test('run in order on a kill, which drains but does not finish', async () => {
    const rig = new LocalRig();
    const events = await start(rig, { ends: false });
    await rig.advance(100);
    await rig.kill();
    expect(events.join(' ')).toBe(
      'open db.open prepare activate deactivate execute flush close cleanup db.close',
    );
  });

  test('a prepare that outlasts its task is still cleaned up after', async () => {
    const [rig, events] = [new LocalRig(), []];
    let prepareMs = 0;
    const slow = bolt({
      prepare: () => rig.sleep(prepareMs).then(() => events.push('prepare')),
      execute() {},
      cleanup: () => events.push('cleanup'),
    });
    await rig.chain(numbers(1, { end: false }), slow);
    [prepareMs, events.length] = [60_000, 0];
    await rig.crash('b1');
    await rig.advance(5000);
    await rig.kill({ drainLimit: 0 });
    expect(events).toEqual([]);
    await rig.advance(60_000);
    expect(events).toEqual(['prepare', 'cleanup']);
  });

  test('deactivate and activate follow the commands, and reopen nothing', async () => {
    const rig = new LocalRig();
    const events = await start(rig, { ends: false });
    await rig.advance(1000);
    events.length = 0;
    await rig.deactivate();
    await rig.activate();
    await rig.advance(100);
    expect(events).toEqual(['deactivate', 'flush', 'activate']);
  });
});

test('spouts start only when every worker is ready', async () => {
  const rig = new LocalRig();
  const polls: number[] = [];
  const source = spout({ fields: ['n'], nextTuple: (out) => (polls.push(rig.now()), out.end()) });
  await rig.chain(source, bolt({ prepare: () => rig.sleep(30_000), execute() {} }));
  await rig.wait();
  expect(polls).toHaveLength(1);
  expect(polls[0]).toBeGreaterThanOrEqual(30_000);
});

test('each task is told who it is, and has a self of its own', async () => {
  const seen = [];
  const step = bolt({
    prepare: ({ id, index, count, component }) => ({ id, index, count, component, got: 0 }),
    execute: (_tuple, _out, self) => self.got++,
    cleanup: (self) => (seen[self.index] = self),
  });
  await new LocalRig().complete((t) => {
    t.bolt('step', step, { inputs: [t.spout('source', numbers(6)).shuffle()], parallelism: 2, tasks: 3 });
  });
  expect(seen).toEqual(
    range(3).map((index) => ({ id: index + 2, index, count: 3, component: 'step', got: 2 })),
  );
});

test('finish runs once in each task, in graph order, after all that was emitted before it', async () => {
  const rig = new LocalRig();
  const finishes = [];
  const summing = bolt({
    fields: ['n'],
    prepare: (task) => ({ name: task.component, sum: 0 }),
    async execute({ n }, _out, self) {
      await rig.sleep(20);
      self.sum += n;
    },
    async finish(out, { name, sum }) {
      await rig.sleep(70_000);
      finishes.push([name, sum]);
      out.emit({ n: sum });
    },
  });
  await rig.complete((t) => {
    t.bolt('last', summing, { inputs: [t.from('first').shuffle(), t.from('middle').shuffle()] });
    t.bolt('middle', summing, { inputs: [t.from('first').shuffle()] });
    t.bolt('first', summing, { inputs: [t.from('source').all()], parallelism: 2 });
    t.spout('source', numbers(10), { parallelism: 2 });
  });
  expect(finishes).toEqual([
    ['first', 45],
    ['first', 45],
    ['middle', 90],
    ['last', 180],
  ]);
});

test('the input has not ended while one spout task goes on', async () => {
  const rig = new LocalRig();
  let mayEnd = false;
  const source = spout({
    fields: ['n'],
    open: (task) => task.index,
    nextTuple: (out, index) => (index === 0 || mayEnd) && out.end(),
  });
  await rig.submit((t) => void t.spout('source', source, { parallelism: 2 }));
  await rig.advance(10_000);
  expect((await rig.status()).status).toBe('active');
  mayEnd = true;
  await rig.wait();
});

const boom = () => {
  throw new Error('boom');
};
test.each([
  ['prepare', { prepare: boom }],
  ['cleanup', { cleanup: boom }],
  ['execute', { execute: () => Promise.reject(fatal('boom')) }],
])('an error in %s that no retry mends fails the topology, naming the line', async (hook, hooks) => {
  const rig = new LocalRig();
  const done = rig.chain(numbers(1), bolt({ execute() {}, ...hooks })).then(rig.wait);
  await expect(done).rejects.toThrow(new RegExp(`failed: b1.${hook}: boom \\(.*lifecycle.test.ts:\\d+\\)`));
});

test('a failed topology still closes the tasks that had opened', async () => {
  const rig = new LocalRig();
  let closes = 0;
  const source = spout({ fields: ['n'], nextTuple() {}, close: () => closes++ });
  const failing = bolt({
    prepare: () => rig.sleep(100).then(boom),
    execute() {},
    cleanup: () => (closes += 10),
  });
  await expect(rig.chain(source, failing)).rejects.toThrow('boom');
  await rig.advance(30_000);
  expect(closes).toBe(1);
});

test('a spout whose open has returned is closed, though it then fails to start', async () => {
  const rig = new LocalRig();
  const closed = [];
  const source = spout({
    fields: ['n'],
    open: () => 'connection',
    nextTuple() {},
    position: boom,
    close: (self) => void closed.push(self),
  });
  await expect(rig.chain(source, sink().bolt)).rejects.toThrow('boom');
  await rig.advance(30_000);
  expect(closed).toEqual(['connection']);
});

test('a graph that differs on the worker is refused, naming the difference', async () => {
  let builds = 0;
  const submitted = new LocalRig().submit(
    (t) => void t.spout('source', numbers(1), { tasks: builds++ ? 2 : 1 }),
  );
  await expect(submitted).rejects.toThrow('"source" has tasks 2 on the worker, but 1 as submitted');
});

describe('a resource', () => {
  test('is opened once in each worker, however many ask at once, and closed after their cleanup', async () => {
    const rig = new LocalRig();
    const instances = [];
    const db = resource('db', {
      open: () => rig.sleep(50).then(() => instances[instances.push({ users: 0, closedWith: [] }) - 1]),
      close: (instance) => instance.closedWith.push(instance.users),
    });
    const step = bolt({
      prepare: (task) => task.use(db),
      execute: (_tuple, _out, instance) => instance.users++,
      cleanup: (instance) => rig.sleep(50).then(() => instance.users--),
    });
    await rig.complete((t) => {
      t.bolt('step', step, { inputs: [t.spout('source', numbers(1)).all()], parallelism: 3, tasks: 10 });
    });
    expect(instances).toEqual(Array(3).fill({ users: 0, closedWith: [0] }));
  });

  test('is opened again after a failed open, which all who were waiting share', async () => {
    const rig = new LocalRig();
    const got = [];
    let opens = 0;
    const closed = [];
    const db = resource('db', {
      open: () => rig.sleep(50).then(() => (++opens === 1 ? boom() : opens)),
      close: (value) => closed.push(value),
    });
    const step = bolt({
      prepare: (task) => task,
      execute: async (_tuple, _out, task) => got.push(await task.use(db)),
    });
    await rig.complete(
      (t) => void t.bolt('step', step, { inputs: [t.spout('s', numbers(1)).all()], tasks: 4 }),
    );
    expect({ got, closed }).toEqual({ got: [2, 2, 2, 2], closed: [2] });
  });

  test('closes in the reverse order of opening, even past one that throws', async () => {
    const rig = new LocalRig();
    const closed = [];
    const [a, b] = ['a', 'b'].map((name) =>
      resource(name, { open: () => name, close: () => (closed.push(name), name === 'b' && boom()) }),
    );
    const step = bolt({ prepare: (task) => task.use(a).then(() => task.use(b)), execute() {} });
    await expect(rig.chain(numbers(1), step).then(rig.wait)).rejects.toThrow('resource b.close: boom');
    expect(closed).toEqual(['b', 'a']);
  });

  test('cannot share its name with another', async () => {
    const prepare = (task) => Promise.all(range(2).map(() => task.use(resource('db', { open() {} }))));
    await expect(new LocalRig().chain(numbers(1), bolt({ prepare, execute() {} }))).rejects.toThrow(
      'two resources are named "db"',
    );
  });
});

describe('nextTuple', () => {
  test('is polled with backoff while it emits nothing', async () => {
    const rig = new LocalRig();
    let polls = 0;
    await rig.chain(spout({ fields: ['n'], nextTuple: () => polls++ }));
    await rig.advance(10_000);
    expect(polls).toBeGreaterThan(100);
    expect(polls).toBeLessThan(300);
  });

  test('that awaits a quiet source blocks no ack, position or stop, and never times out', async () => {
    const rig = new LocalRig();
    const events = [];
    const source = spout({
      fields: ['n'],
      open: ({ signal }) => ({ signal, position: 0 }),
      nextTuple(out, self) {
        if (self.position++ === 0) return out.emit({ n: 0 }, { id: 'a' });
        events.push('pending');
        self.signal.addEventListener('abort', () => events.push('aborted'));
        return never();
      },
      position: (self) => self.position,
      ack: (id) => events.push(`ack ${id}`),
      close: () => events.push('close'),
    });
    await rig.chain(source, bolt({ execute: () => rig.sleep(1000) }));
    await rig.advance(120_000);
    expect(await rig.positions()).toEqual([1]);
    expect(await rig.errors()).toEqual([]);
    const before = rig.now();
    await rig.deactivate();
    await rig.activate();
    await rig.kill();
    expect(rig.now() - before).toBeLessThan(3000);
    expect(events).toEqual(['pending', 'ack a', 'aborted', 'close']);
  });

  test('that emits while deactivated has its tuple kept for the next activation', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    const source = spout({
      fields: ['n'],
      nextTuple: (out) => rig.sleep(5000).then(() => (out.emit({ n: 1 }), out.end())),
    });
    await rig.chain(source, got.bolt);
    await rig.deactivate();
    await rig.advance(10_000);
    expect(got.ns()).toEqual([]);
    await rig.activate();
    await rig.wait();
    expect(got.ns()).toEqual([1]);
  });

  test('that throws is called again, and shows as stuck meanwhile', async () => {
    const [rig, got] = [new LocalRig(), sink()];
    const source = spout({
      fields: ['n'],
      nextTuple: (out) => (rig.now() < 10_000 ? boom() : (out.emit({ n: 1 }), out.end())),
    });
    await rig.chain(source, got.bolt);
    await rig.advance(3000);
    expect((await rig.status()).stuck).toMatchObject([
      { component: 'source', hook: 'nextTuple', message: 'boom' },
    ]);
    await rig.wait();
    expect(got.ns()).toEqual([1]);
  });
});

test('an iterable is pulled only as there is room, and closed on a kill', async () => {
  const rig = new LocalRig();
  const done: number[] = [];
  let pulled = 0;
  let closed = false;
  async function* endless() {
    try {
      for (;;) yield { n: pulled++ };
    } finally {
      closed = true;
    }
  }
  const slow = bolt({ execute: ({ n }) => rig.sleep(100).then(() => done.push(n)) });
  await rig.chain(iterableSpout({ fields: ['n'], open: endless }), slow);
  await rig.advance(20_000);
  expect(done.length).toBeGreaterThan(190);
  expect(pulled - done.length).toBeLessThan(10);
  await rig.kill();
  expect(closed).toBe(true);
  expect(sorted(done)).toEqual(range(pulled));
});
