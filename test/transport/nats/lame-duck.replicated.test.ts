import { expect, onTestFinished, test, vi } from 'vitest';
import { Listener } from '../../../src/connectors/nats/listener.js';
import { silentLog } from '../../../src/platform/log.js';
import { range, sorted } from '../../support/local-rig.js';
import { startNatsCluster } from '../../support/nats-server.js';
import { bytes, eventually, text } from '../contract.js';
import { bareClient, dial, taskConnection } from './fixtures.js';

test('connections leave a server in lame-duck mode before it hangs up, and get the answers that are due', async () => {
  const cluster = await startNatsCluster(() => 'lame_duck_grace_period: 100s');
  onTestFinished(() => cluster.stop());
  const [leaving, staying] = cluster.servers;
  const warn = vi.fn();
  const { bus } = await dial([leaving.url, staying.url], {}, { ...silentLog, warn });
  const moved = new Promise((resolve) => bus.onReconnect(resolve));
  bus.subscribe('echo', ({ reply, data }) => bus.publish(reply, data));
  const tasks = taskConnection({ servers: [leaving.url, staying.url] });
  expect((await tasks.current()).info.server_name).toBe('n0');
  const other = await bareClient(staying.url);
  const asked = other.subscribe('slow')[Symbol.asyncIterator]().next();
  const answer = eventually(() => bus.request('slow', bytes(''), 60_000));
  const { value: question } = await asked;

  void leaving.retire();
  await moved;
  question.respond('late');
  expect(text(await answer)).toBe('late');
  expect((await eventually(() => other.request('echo', 'hello'))).string()).toBe('hello');
  expect(warn.mock.calls.map(([, message]) => message)).toEqual([expect.stringContaining('shutting down')]);
  await eventually(async () => expect((await tasks.current()).info.server_name).toBe('n1'));
});

test('a spout’s subscription moves with no loss or repeat, and a request is answered after its server has gone', async () => {
  const cluster = await startNatsCluster(() => 'lame_duck_grace_period: 100s');
  onTestFinished(() => cluster.stop());
  const [leaving, staying] = cluster.servers;
  const nats = taskConnection({ servers: [leaving.url, staying.url] });
  const [old, sender, closing] = [await nats.current(), await bareClient(staying.url), new AbortController()];
  const task = { topology: { run: 'r' }, component: 'c', signal: closing.signal, report: vi.fn() };
  const [numbers, requests] = [[], []];
  const listener = new Listener(task, nats, [
    { subject: 'numbers', take: (message) => numbers.push(message.json()) },
    { subject: 'slow', take: (message) => requests.push(message) },
  ]);
  await listener.open();
  onTestFinished(() => (closing.abort(), listener.close()));
  const answer = eventually(() => sender.request('slow', '', { timeout: 60_000 }));
  await eventually(() => expect(requests).toHaveLength(1));

  void leaving.retire();
  let sent = 0;
  for (let now = old; now === old || now.stats().inMsgs < 1000; now = await nats.current()) {
    sender.publish('numbers', `${sent++}`);
    await sender.flush();
  }
  await eventually(() => expect(sorted(numbers)).toEqual(range(sent)));
  expect(old.isClosed()).toBe(false);

  await leaving.kill();
  await old.closed();
  requests[0].respond('late');
  expect((await answer).string()).toBe('late');
  expect(task.report).not.toHaveBeenCalled();
});
