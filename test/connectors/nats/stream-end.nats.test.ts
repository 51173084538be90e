import { jetStreamSpout } from 'natstorm/nats';
import { expect, it } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { range, sorted } from '../../support/local-rig.js';
import { Reading } from './reading.js';
import { useServer } from './server.js';

const nats = useServer();

/** Stores the numbers, the even ones on `.0` and the odd on `.1`, and resolves to a time just after them. */
async function put(stream: string, ns: number[]) {
  await nats.fill((n) => `${stream}.${n % 2}`, ns);
  const after = Date.parse((await nats.admin.streams.info(stream)).state.last_ts) + 1;
  await eventually('the clock to pass the last message', () => Date.now() > after);
  return after;
}

it('ends where the stream did when the run began, through a crash', async () => {
  const stream = await nats.stream();
  await put(stream, range(600));
  const reading = await Reading.start({ stream, end: 'now' }, { rate: '500/s', parallelism: 2 });
  reading.holdAt = 300;
  await eventually('positions', async () => (await reading.positions()).filter(Boolean).length === 2);
  await put(stream, [600, 601]);
  await reading.crash('source');
  reading.holdAt = Infinity;
  await reading.wait();
  expect(sorted([...new Set(reading.got.ns())])).toEqual(range(600));
});

it('keeps its end through updates, whatever end they give', async () => {
  const stream = await nats.stream();
  await put(stream, range(600));
  const reading = await Reading.start({ stream, end: 'now' }, { rate: '300/s', parallelism: 2 });
  reading.holdAt = 300;
  const end = await put(stream, [600, 601]);
  await reading.again({ fields: ['n', 'other'] });
  await reading.again({ end });
  await reading.error(/the run keeps the end that it had.*--rewind source/);
  reading.holdAt = Infinity;
  await reading.wait();
  expect(sorted(reading.got.ns())).toEqual(range(600));
});

it('refuses to drop its end once a task has reached it, and a rewind takes a new one', async () => {
  const stream = await nats.stream();
  await nats.fill(() => `${stream}.0`, range(200));
  const reading = await Reading.start({ stream, end: 'now' }, { rate: '200/s', parallelism: 2 });
  await eventually('a task to end', async () => (await reading.positions()).some(({ next }) => next === 201));
  await reading.kill();
  await expect(reading.again({ end: undefined })).rejects.toThrow(
    /has read up to the end "now".*--rewind source/,
  );
  const start = await put(stream, [200]);
  await put(
    stream,
    range(10).map((n) => 201 + n),
  );
  await reading.again({ start }, { rewind: ['source'] });
  await reading.wait();
  expect(sorted(reading.got.ns().filter((n) => n >= 200))).toEqual(range(211).slice(201));
});

it('refuses an end before its start', () => {
  expect(() => jetStreamSpout({ stream: 'S', start: '2024-02-01', end: '2024-01-01' })).toThrow(
    'before its start',
  );
});

it.each([
  ['every subject', '*', range(5000).slice(10)],
  ['a subject whose last message is before the end', '0', range(2495).map((n) => 10 + 2 * n)],
  ['a subject with no messages', '2', []],
])('reads from one time to another: %s', async (_, subject, expected) => {
  const stream = await nats.stream();
  const start = await put(stream, range(10));
  const end = await put(stream, range(5000).slice(10));
  await put(stream, [5000, 5001, 5002]);
  await nats.admin.streams.deleteMessage(stream, 5002);
  const reading = await Reading.start({ stream, start, end, subjects: `${stream}.${subject}` });
  await reading.wait();
  expect(reading.got.ns()).toEqual(expected);
});

it('refuses a start from which messages may have been removed, unless it is told to skip them', async () => {
  const stream = await nats.stream({ max_msgs: 4 });
  const start = await put(stream, [0, 1]);
  const later = await put(stream, [2, 3, 4, 5]);
  await put(stream, [6, 7]);
  await expect(Reading.start({ stream, start })).rejects.toThrow(
    /has nothing left from before .* "beginning"/,
  );
  for (const [options, expected] of [
    [{ start, skipTrimmed: true }, [4, 5, 6, 7]],
    [{ start: later }, [6, 7]],
  ]) {
    const reading = await Reading.start({ stream, end: 'now', ...options });
    await reading.wait();
    expect(reading.got.ns()).toEqual(expected);
  }
});

it('starts at a time in a stream in memory that has holes', async () => {
  const stream = await nats.stream({ storage: 'memory', max_msgs_per_subject: 2 });
  const start = await put(stream, [0]);
  await put(
    stream,
    range(20).map((n) => 2 * n + 1),
  );
  const reading = await Reading.start({ stream, start, end: 'now' });
  await reading.wait();
  expect(reading.got.ns()).toEqual([37, 39]);
});

it('completes on an empty stream', async () => {
  const reading = await Reading.start({ stream: await nats.stream(), end: 'now' });
  await reading.wait();
  expect(reading.got.ns()).toEqual([]);
});

it('stops at a gap just before its end', async () => {
  const stream = await nats.stream();
  await put(stream, [0]);
  const reading = await Reading.start({ stream });
  await reading.upTo(0);
  await reading.kill();
  const end = await put(stream, [1, 2]);
  await put(stream, [3]);
  await nats.admin.streams.deleteMessage(stream, 3);
  await reading.again({ end });
  expect(await reading.stopped()).toContain('removed messages 3 to 3');
  await reading.skip('source');
  await reading.wait();
  expect(reading.got.ns()).toEqual([0, 1]);
  expect(await reading.deadLetters()).toMatchObject([{ tuple: { stream, from: 3, to: 3 } }]);
});

it.each(['soon', Date.now() + 3_600_000])('refuses an end that is no time, or is yet to come', (end) => {
  expect(() => jetStreamSpout({ stream: 'S', fields: [], end })).toThrow('a time that has passed');
});
