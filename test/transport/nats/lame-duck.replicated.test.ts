import { expect, onTestFinished, test, vi } from 'vitest';
import { silentLog } from '../../../src/platform/log.js';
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
