import { bolt } from 'natstorm';
import { replyBolt, requestSpout } from 'natstorm/nats';
import { describe, expect, it } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { range, sorted } from '../../support/local-rig.js';
import { useServer } from './server.js';

const nats = useServer();
let subjects = 0;

/** A request `{ parts, trouble }` fans out into that many squares, and the second of them meets the trouble. */
async function serve(guarantee, options = {}) {
  const [rig, subject] = [new LiveRig(), `squares.${++subjects}`];
  const stalled = [];
  const fan = bolt({
    fields: ['request', 'n', 'trouble'],
    execute: ({ request, parts, trouble }, out) =>
      range(parts).forEach((n) => out.emit({ request, n, trouble: n === 1 && trouble })),
  });
  const square = bolt({
    fields: ['request', 'square'],
    concurrency: 4,
    async execute({ request, n, trouble }, out) {
      if (trouble === 'throw') throw new Error('it\nbroke');
      if (trouble === 'leak') throw new Error('no luck with redis://:hunter2@cache');
      if (trouble === 'reject' || trouble === 'fail') return out[trouble]('it broke');
      if (trouble === 'stall') await new Promise((resolve) => stalled.push(resolve));
      out.emit({ request, square: trouble === 'huge' ? 'x'.repeat(600_000) : n * n });
      if (trouble === 'huge') out.emit({ request, square: 'x'.repeat(600_000) });
    },
  });
  const combine = (parts) => sorted(parts.map(({ square }) => square));
  await rig.submit(
    (t) => {
      const requests = t.spout(
        'requests',
        requestSpout({ subject, fields: ['parts', 'trouble'], combine, ...options }),
        { parallelism: 2 },
      );
      const fanned = t.bolt('fan', fan, { inputs: [requests.shuffle()] });
      const squares = t.bolt('square', square, { inputs: [fanned.shuffle()], parallelism: 3 });
      t.bolt('reply', replyBolt(), { inputs: [squares.shuffle()], parallelism: 2 });
    },
    { guarantee, checkpointEvery: '20ms' },
  );
  const ask = async (body) => {
    const reply = await nats.client.request(subject, typeof body === 'string' ? body : JSON.stringify(body), {
      timeout: 30_000,
    });
    const code = reply.headers?.get('Nats-Service-Error-Code');
    return code ? `${code} ${reply.headers.get('Nats-Service-Error')}` : reply.json();
  };
  return { rig, subject, ask, stalled };
}

const squares = (count) => range(count).map((n) => n * n);

describe.each(['at-least-once', 'exactly-once'])('%s', (guarantee) => {
  it('answers each of many requests with all its parts, however many', async () => {
    const { ask } = await serve(guarantee);
    expect(await Promise.all(range(40).map((parts) => ask({ parts })))).toEqual(range(40).map(squares));
  });

  it('gives the caller an error for a bad request or a failed part, and goes on answering', async () => {
    const { rig, ask } = await serve(guarantee);
    expect(await ask('{"parts": ')).toMatch(/^400 .*not JSON/);
    expect(await ask({ parts: 5, trouble: 'throw' })).toBe('500 square: it broke');
    expect(await ask({ parts: 5, trouble: 'reject' })).toBe('500 square: it broke');
    expect(await ask({ parts: 5, trouble: 'leak' })).toBe('500 square: no luck with redis://:***@cache');
    expect(await ask({ parts: 2, trouble: 'huge' })).toMatch(/^500 .*max_payload/);
    expect(await ask({ parts: 3 })).toEqual(squares(3));
    expect(await rig.deadLetters()).toEqual([]);
    expect(await ask({ parts: 5, trouble: 'fail' })).toMatch(
      guarantee === 'exactly-once' ? /^503 .*rolled back/ : /^500 it broke/,
    );
  });

  it('gives the caller an error at the timeout', async () => {
    const { ask, stalled } = await serve(guarantee, { timeout: '200ms' });
    // A request whose time is up before it is emitted never reaches the bolt.
    await eventually('a request to stall', async () => {
      expect(await ask({ parts: 3, trouble: 'stall' })).toBe('504 there was no answer within 200 ms');
      return stalled.length > 0;
    });
    stalled.forEach((release) => release());
  });

  it('gives the caller an error, and no short answer, when a worker dies with a part', async () => {
    const { rig, ask, stalled } = await serve(guarantee, { timeout: '2s' });
    const answer = ask({ parts: 3, trouble: 'stall' });
    await rig.until(() => stalled.length === 1);
    await rig.crash('fan');
    expect(await answer).toMatch(/^50[034] /);
    stalled[0]();
  });
});

it('answers with the one part, where there is no combine', async () => {
  const { ask } = await serve('at-least-once', { combine: undefined });
  expect(await ask({ parts: 1 })).toEqual({ square: 0 });
  expect(await ask({ parts: 2 })).toMatch(/^500 the request gave 2 results/);
});

it('never sends an answer to a subject where it would be a command', async () => {
  const { ask, subject } = await serve('at-least-once');
  const reserved = nats.client.subscribe('natstorm.>');
  for (const _ of range(10)) nats.client.publish(subject, '{"parts": 0}', { reply: 'natstorm.test.nobody' });
  expect(await ask({ parts: 20 })).toEqual(squares(20));
  expect(reserved.getReceived()).toBe(0);
});

it('refuses a topology that tracks nothing', async () => {
  await expect(serve('at-most-once')).rejects.toThrow('cannot tell when a request is done');
});
