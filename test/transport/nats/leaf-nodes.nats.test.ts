import { afterAll, beforeAll, expect, test } from 'vitest';
import { apiSubject, keySubject } from '../../../src/connectors/nats/connection.js';
import { TestNatsServer } from '../../support/nats-server.js';
import { reservePort } from '../../support/ports.js';
import { bytes, eventually, fault, text } from '../contract.js';
import { bareClient, dial, hubConfig, leafOptions, taskConnection } from './fixtures.js';

const servers: Record<string, TestNatsServer> = {};
const inHub = { access: { domain: 'hub' }, waitForServer: true };

beforeAll(async () => {
  const port = await reservePort();
  servers.hub = await TestNatsServer.start({ config: hubConfig(port) });
  servers.plain = await TestNatsServer.start(leafOptions(port));
  servers.edge = await TestNatsServer.start(leafOptions(port, 'edge'));
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

test.each(['hub', 'plain', 'edge'])('the hub’s stores are used through the server "%s"', async (name) => {
  const [near, far] = [await dial(servers.hub.url), await dial(servers[name].url, inHub)];
  expect(far.clustered).toBe(false);
  const bucket = await far.keyValue(name);
  const revision = await bucket.compareAndSet('k', bytes('first'), 0);
  expect(await bucket.compareAndSet('k', bytes('late'), 0)).toBeUndefined();
  await bucket.compareAndSet('k', bytes('second'), revision);
  const objects = await far.objectStore(name);
  await eventually(() => objects.put('object', bytes('whole')));

  expect(text((await (await near.keyValue(name)).get('k')).value)).toBe('second');
  expect(text(await (await near.objectStore(name)).get('object'))).toBe('whole');
});

test('a leaf node’s own JetStream is the default there, and is no cluster', async () => {
  const transport = await dial(servers.edge.url);
  expect(transport.clustered).toBe(false);
  await (await transport.keyValue('own')).put('k', bytes('v'));
  const streamsOf = async ({ url }) =>
    (await (await bareClient(url)).jetstreamManager()).streams.names().next();
  expect(await streamsOf(servers.edge)).toContain('KV_own');
  expect(await streamsOf(servers.hub)).not.toContain('KV_own');
});

test('a missing or wrong domain is named', async () => {
  await expect(dial(servers.plain.url)).rejects.toThrow("name the hub's domain with --domain");
  const error = await dial(servers.plain.url, { access: { domain: 'hob' } }).catch((error) => error);
  expect(error).toEqual(fault('unavailable'));
  expect(error.message).toContain('does not reach the JetStream domain "hob"');
});

test('a connector reaches the domain that it names', async () => {
  const bucket = await (await dial(servers.edge.url, inHub)).keyValue('shared');
  const connection = await taskConnection({ servers: servers.edge.url, domain: 'hub' }).current();
  await connection.request(keySubject(connection, 'shared', 'k'), 'v', { timeout: 60_000 });
  expect(text((await bucket.get('k')).value)).toBe('v');
  const info = await connection.request(apiSubject(connection, 'INFO'), '', { timeout: 60_000 });
  expect(info.json().domain).toBe('hub');
});
