import { readFile } from 'node:fs/promises';
import { setTimeout as realSleep } from 'node:timers/promises';
import { bolt, fatal, resource, type Held, type Output } from 'natstorm';
import { testBolt } from 'natstorm/testing';
import { expect, test } from 'vitest';

type N = { n: number };
const numbers = (count: number) => Array.from({ length: count }, (_, n) => ({ n }));

const split = bolt({
  fields: ['word'],
  execute({ line }: { line: string }, out: Output<{ word: string }>) {
    for (const word of line.split(' ')) out.emit({ word });
  },
});

const batching = {
  fields: ['n'],
  prepare: () => ({ held: [] as Held[], sum: 0 }),
  execute({ n }: N, out: Output<N>, self: { held: Held[]; sum: number }) {
    self.held.push(out.hold());
    self.sum += n;
  },
} as const;

function emitSum(out: Output<N>, self: { held: Held[]; sum: number }) {
  if (self.held.length > 0) out.emit({ n: self.sum }, { anchors: self.held });
  for (const held of self.held.splice(0)) out.ack(held);
  self.sum = 0;
}

test('send resolves with the output there, and the clock where it was', async () => {
  const run = await testBolt(split, { now: new Date('2031-05-06') });
  await run.send({ line: 'a b' });
  expect(run.output()).toEqual([{ word: 'a' }, { word: 'b' }]);
  await run.send([{ line: 'c' }, { line: 'd' }]);
  expect(run.output().map(({ word }) => word)).toEqual(['a', 'b', 'c', 'd']);
  expect(run.now()).toBe(Date.parse('2031-05-06'));
});

test('one send takes more tuples than a link has credit for', async () => {
  const run = await testBolt(bolt({ fields: ['n'], execute: (tuple: N, out: Output<N>) => out.emit(tuple) }));
  await run.send(numbers(70_000));
  expect(run.output()).toHaveLength(70_000);
});

test('send waits for real timers and I/O, which count towards no timeout', async () => {
  const slow = bolt({
    fields: ['n'],
    timeout: '1ms',
    prepare: () => realSleep(20),
    async execute({ n }: N, out: Output<N>) {
      await realSleep(15);
      out.emit({ n });
      await out.ready();
      await readFile(new URL(import.meta.url));
      out.emit({ n: n + 10 });
    },
  });
  const run = await testBolt(slow);
  await run.send(numbers(3));
  expect(run.output().map(({ n }) => n)).toEqual([0, 10, 1, 11, 2, 12]);
  expect(await run.errors()).toEqual([]);
});

test('send resolves while tuples are held, and ticks come exactly on time', async () => {
  const run = await testBolt(bolt({ ...batching, tickEvery: '10s', tick: emitSum }));
  await run.send([{ n: 1 }, { n: 2 }]);
  await run.advance(9999);
  expect(run.output()).toEqual([]);
  await run.advance(1);
  expect(run.output()).toEqual([{ n: 3 }]);
});

test('advance waits for each async tick, and task.now follows it', async () => {
  const clock = bolt({
    fields: ['n'],
    tickEvery: '1m',
    prepare: (task) => task,
    execute() {},
    async tick(out: Output<N>, task) {
      await realSleep(2);
      out.emit({ n: task.now() });
    },
  });
  const run = await testBolt(clock, { now: 0 });
  await run.advance('3m');
  expect(run.output()).toEqual([{ n: 60_000 }, { n: 120_000 }, { n: 180_000 }]);
});

test('end runs flush, finish and cleanup, and waits for a resource to close', async () => {
  const events: string[] = [];
  const db = resource('db', { open: () => 1, close: () => realSleep(150).then(() => events.push('closed')) });
  const run = await testBolt(
    bolt({
      ...batching,
      prepare: (task) => task.use(db).then(batching.prepare),
      flush: emitSum,
      finish: (out) => out.emit({ n: -1 }),
      cleanup: () => events.push('cleanup'),
    }),
  );
  await run.send([{ n: 1 }, { n: 2 }]);
  await run.end();
  expect(run.output()).toEqual([{ n: 3 }, { n: -1 }]);
  expect(events).toEqual(['cleanup', 'closed']);
  await expect(run.send({ n: 1 })).rejects.toThrow('the input has ended');
});

test('end waits for a held tuple that a real timer acks', async () => {
  const later = bolt({
    fields: ['n'],
    execute(tuple: N, out: Output<N>) {
      const held = out.hold();
      setTimeout(() => (out.emit(tuple, { anchors: [held] }), out.ack(held)), 40);
    },
  });
  const run = await testBolt(later);
  await run.send({ n: 1 });
  await run.end();
  expect(run.output()).toEqual([{ n: 1 }]);
  expect(await run.errors()).toEqual([]);
});

test('named inputs and named streams are reached by name', async () => {
  const sorter = bolt({
    streams: { texts: ['text'] },
    inputs: {
      numbers: ({ n }: N, out) => out.emitTo('texts', { text: `#${n}` }),
      words: ({ word }: { word: string }, out) => out.emitTo('texts', { text: word }),
    },
  });
  const run = await testBolt(sorter);
  await run.sendTo('words', { word: 'a' });
  await run.sendTo('numbers', numbers(1));
  expect(run.output('texts')).toEqual([{ text: 'a' }, { text: '#0' }]);
  await expect(run.send({ n: 1 })).rejects.toThrow('use sendTo, with one of "numbers", "words"');
  await expect(run.sendTo('nope', { n: 1 })).rejects.toThrow('no input named "nope"');
  expect(() => run.output('nope')).toThrow('has no stream "nope"; it has "texts"');
});

const boom = new RangeError('boom');
const throwing = {
  'at once': () => {
    throw boom;
  },
  'after real I/O': () => realSleep(5).then(() => Promise.reject(boom)),
};
test.each(Object.entries(throwing))('a throw %s rejects its step with that very error', async (_, hook) => {
  const execute = () => {};
  await expect(testBolt(bolt({ prepare: hook, execute }))).rejects.toBe(boom);
  await expect(testBolt(bolt({ prepare: hook, execute }), { retries: true })).rejects.toBe(boom);
  await expect((await testBolt(bolt({ execute: hook }))).send({})).rejects.toBe(boom);
  await expect((await testBolt(bolt({ execute, tick: hook, tickEvery: 5 }))).advance('1h')).rejects.toBe(
    boom,
  );
  await expect((await testBolt(bolt({ execute, finish: hook }))).end()).rejects.toBe(boom);
  await expect((await testBolt(bolt({ execute, cleanup: hook }))).end()).rejects.toBe(boom);
  await expect((await testBolt(bolt({ execute, cleanup: hook }))).stop()).rejects.toBe(boom);
});

test('a run whose bolt has thrown can still be stopped, and then takes no step', async () => {
  let cleanups = 0;
  const run = await testBolt(bolt({ execute: throwing['at once'], cleanup: () => cleanups++ }));
  await expect(run.send({})).rejects.toBe(boom);
  await run.stop();
  await run.stop();
  expect(cleanups).toBe(1);
  await expect(run.advance(1)).rejects.toThrow('the run has been stopped');
});

test('with retries, a throw is retried as the clock moves, up to a dead letter', async () => {
  const run = await testBolt(bolt({ execute: throwing['at once'] }), {
    retries: true,
    retry: { attempts: 3 },
  });
  await run.send({ n: 7 });
  expect(await run.errors()).toMatchObject([{ message: 'boom', hook: 'execute', count: 1 }]);
  await run.advance('2s');
  expect(await run.errors()).toMatchObject([{ message: 'boom', count: 3 }]);
  expect((await run.deadLetters()).map(({ tuple, error }) => [tuple, error])).toEqual([[{ n: 7 }, 'boom']]);
});

test('with retries, a fatal error still rejects, and an end that cannot come says why', async () => {
  const hopeless = fatal('hopeless');
  const doomed = await testBolt(bolt({ execute: () => Promise.reject(hopeless) }), { retries: true });
  await expect(doomed.send({})).rejects.toBe(hopeless);

  const stuck = await testBolt(bolt({ execute: throwing['at once'] }), { retries: true, waitLimit: 50 });
  await stuck.send({});
  await expect(stuck.end()).rejects.toThrow(/did not complete .*waitLimit.*bolt\.execute: boom/);
});

test('a rejected tuple is a dead letter as soon as send resolves', async () => {
  const run = await testBolt(bolt({ execute: (_, out) => out.reject('no good') }));
  await run.send({ n: 1 });
  expect(await run.deadLetters()).toMatchObject([{ tuple: { n: 1 }, error: 'no good' }]);
});

test('a call that never returns is left pending, and meets its timeout when the clock moves', async () => {
  const hanging = bolt({
    timeout: '5s',
    retry: { attempts: 1 },
    execute: (_, out) => realSleep(60_000, undefined, { signal: out.signal }),
  });
  const run = await testBolt(hanging, { waitLimit: 20 });
  await run.send({ n: 1 });
  await run.advance('10s');
  expect(await run.errors()).toMatchObject([{ message: expect.stringContaining('timeout of 5000 ms') }]);
  expect(await run.deadLetters()).toHaveLength(1);
});

test('a stand-in for a resource is used, and neither opened nor closed', async () => {
  const db = resource<number[]>('db', { open: throwing['at once'], close: throwing['at once'] });
  const rows: number[] = [];
  const save = bolt({ prepare: (task) => task.use(db), execute: ({ n }: N, _out, table) => table.push(n) });
  const run = await testBolt(save, { resources: { db: rows } });
  await run.send(numbers(2));
  await run.end();
  expect(rows).toEqual([0, 1]);
});

test('steps that are not awaited run in the order they were asked for', async () => {
  const run = await testBolt(bolt({ ...batching, tickEvery: '1s', tick: emitSum }));
  await Promise.all([run.send({ n: 1 }), run.advance('1s'), run.send({ n: 2 }), run.advance('1s')]);
  expect(run.output()).toEqual([{ n: 1 }, { n: 2 }]);
});
