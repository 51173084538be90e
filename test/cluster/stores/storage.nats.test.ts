import { DiscardPolicy } from 'nats';
import { describe, expect, test } from 'vitest';
import { MB } from '../../../src/values/size.js';
import { nothingIfUnreachable } from '../../../src/transport/transport.js';
import { eraseCheckpoints } from '../../../src/cluster/stores/checkpoints.js';
import { openCluster } from '../../../src/cluster/cluster.js';
import { silentLog } from '../../../src/platform/log.js';
import { systemPlatform } from '../../../src/platform/platform.js';
import { onOwnCluster } from '../../faults/fault-cases.js';
import { eventually } from '../../support/cli-process.js';
import { bareClient, dial, startServer } from '../../transport/nats/fixtures.js';

const HOG = 'test/chaos/hog.ts';
const LIMIT = 32 * MB;
const account = (limits: string) => `
  accounts { HOSTED { jetstream { max_file: ${LIMIT}, ${limits} }, users: [{ user: anyone }] } }
  no_auth_user: anyone`;
const SMALL_SERVER = `jetstream { max_file_store: ${LIMIT} }`;
const HOSTED = account('max_bytes_required: true, max_streams: 5');

async function open(config: string) {
  const { url } = await startServer({ config });
  const cluster = await openCluster(await dial(url), systemPlatform(silentLog));
  await cluster.storage.survey();
  return cluster;
}

/** Resolves to how many writes there were before the first refusal, and to that refusal. */
async function fill(write: (n: number) => Promise<unknown>) {
  for (let count = 0; ; count++) {
    const refusal = await write(count).then(
      () => undefined,
      (error) => error,
    );
    if (refusal) return { count, refusal };
  }
}

describe.each([
  { limit: "the server's max_file_store", config: SMALL_SERVER, room: LIMIT, raise: 'max_file_store' },
  { limit: "the account's limit", config: account(''), room: LIMIT, raise: "account's storage limit" },
  { limit: 'an account that demands sizes', config: HOSTED, room: 0.35 * LIMIT, raise: 'max_bytes' },
])('under $limit', ({ config, room, raise }) => {
  const part = new Uint8Array(100_000);

  test('a run is refused while others have room, and what is erased can be used again', async () => {
    const { checkpoints, errors } = await open(config);
    const hog = (run: string) => fill((n) => checkpoints.put(`${run}.1.1.task.keep.0.${n}`, part));
    const { count, refusal } = await hog('first');
    expect(refusal).toMatchObject({ fault: 'full', message: expect.stringContaining(raise) });
    expect((count * part.length) / room).toBeGreaterThan(0.65);
    expect((count * part.length) / room).toBeLessThan(0.81);

    await checkpoints.put('small.1.1.task.keep.0.0', part);
    await errors.add('first', [{ message: refusal.message, at: 0, count: 1 }]);
    await eraseCheckpoints(checkpoints, 'first');
    expect((await hog('second')).count).toBeGreaterThan(0.9 * count);
  });
});

test("a refused run goes on once its stream's max_bytes is raised", async () => {
  const { url } = await startServer({ config: HOSTED });
  const { checkpoints } = await openCluster(await dial(url), systemPlatform(silentLog));
  const put = (n: number) => checkpoints.put(`run.1.1.task.keep.0.${n}`, new Uint8Array(500_000));
  const { count } = await fill(put);
  const { streams } = await (await bareClient(url)).jetstreamManager();
  await streams.update('KV_natstorm-default-checkpoints', { max_bytes: 22 * MB });
  await eventually('room', () => put(count).catch(() => false));
  expect((await fill((n) => put(count + 1 + n))).count).toBeGreaterThan(0.7 * count);
});

test("an account's limit for each stream is a limit for them all only where the server makes it one", async () => {
  const server = await startServer({
    config: account(`max_bytes_required: true, store_max_stream_bytes: ${8 * MB}`),
  });
  const { storage } = await openCluster(await dial(server.url), systemPlatform(silentLog));
  const nats = await bareClient(server.url);
  const manager = await nats.jetstreamManager();
  await storage.survey();
  for (const name of ['a', 'b']) {
    await manager.streams.add({ name, subjects: [name], max_bytes: 6 * MB, discard: DiscardPolicy.New });
    await fill(() => nats.jetstream().publish(name, new Uint8Array(400_000)));
  }
  const { used, limit } = (await storage.measure()).jetStream;
  expect(limit / (used > 9 * MB ? LIMIT : 8 * MB)).toBeCloseTo(1, 1);
});

test('an account with too few streams is refused with the name of the limit', async () => {
  await expect(open(account('max_streams: 3'))).rejects.toThrow(/needs 5 streams.*max_streams/);
});

test('the warning names the topology with the most dead letters, before any is refused', async () => {
  const { deadLetters, storageReporter } = await open(SMALL_SERVER);
  const add = (topology: string, id: number, bytes: number) =>
    deadLetters.add({ topology, run: 'r', id: `${id}`, tuple: { bytes: Buffer.alloc(bytes) } });
  for (let id = 0; id < 100; id++) await add('many', id, 10);
  expect((await storageReporter.report()).warnings).toEqual([]);
  for (let id = 0; id < 42; id++) await add('large', id, 500_000);
  expect((await storageReporter.report()).warnings).toEqual([
    expect.stringMatching(/6\d% full .*"large" holds the most, about 20 MB.*dead-letters large --purge/),
  ]);
});

test('a bundle that would take most of the room is refused, and leaves nothing', async () => {
  const { bundles } = await open(SMALL_SERVER);
  await expect(bundles.put('large', new Uint8Array(20 * MB))).rejects.toThrow(
    /too full for a bundle of 20 MB/,
  );
  expect(await bundles.names()).toEqual([]);
});

test.concurrent(
  'on a hosted account, a topology that outgrows its room is named everywhere, and can be purged',
  () =>
    onOwnCluster({ supervisors: 1, server: { config: HOSTED } }, async (cluster) => {
      await cluster.client.submit({ file: HOG });
      await eventually('it to be refused', async () => (await cluster.client.status('hog')).stuck.length > 0);
      await eventually('its error', async () => (await cluster.client.errors('hog')).length > 0);
      const [status, list, errors, overview] = await Promise.all(
        [['status', 'hog'], ['list'], ['errors', 'hog'], ['cluster']].map((args) => cluster.run(...args)),
      );
      const warning = /^warning: the checkpoint store is \d+% full .*"hog" holds the most.*kill hog --purge/m;
      expect(status).toMatch(warning);
      expect(overview).toMatch(warning);
      expect(status).toMatch(/^stuck: keep: .*store is full for this topology/m);
      expect(list).toMatch(/^hog: it is stuck: keep: .*store is full for this topology/m);
      expect(errors).toMatch(/store is full for this topology/);

      await cluster.client.kill('hog', { purge: true, drainLimit: '0s' });
      await eventually('its room', async () => (await cluster.client.cluster()).storage.checkpoints === 0);
    }),
);

test.concurrent('when another stream has taken the last byte, commands say so, and a purge makes room', () =>
  onOwnCluster({ supervisors: 1, server: { config: SMALL_SERVER } }, async (cluster) => {
    const { client } = cluster;
    const leads = async () => (await client.cluster()).nimbuses.some(({ leading }) => leading);
    await client.submit({ file: HOG, args: { count: '300' } });
    await eventually('some state', async () => (await client.cluster()).storage.checkpoints > 2 * MB);
    await client.deactivate('hog');
    const nats = await bareClient(cluster.url);
    await (await nats.jetstreamManager()).streams.add({ name: 'ballast', subjects: ['ballast'] });
    await eventually('Nimbus to lose its lease', async () => {
      await fill(() => nats.jetstream().publish('ballast', new Uint8Array(500_000)));
      return !(await leads());
    });
    expect((await client.status('hog')).storageWarnings).toEqual([
      expect.stringMatching(/100% full .*other streams hold/),
    ]);
    const purge = () => client.kill('hog', { purge: true, drainLimit: '0s' });
    const [server] = cluster.servers;
    if (server.version.startsWith('2.9.')) {
      await expect(purge()).rejects.toThrow(/Nimbus cannot work.*max_file_store.*only after a restart/);
      await server.restart();
      await eventually('a Nimbus to lead', () => leads().catch(nothingIfUnreachable));
    }
    await purge();
    expect(await client.list()).toEqual([]);
  }),
);
