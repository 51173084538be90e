// deploy/nats-server.conf as it is shipped, with the secrets that deploy/make-secrets.sh makes.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { connect as connectBare } from 'nats';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { packBundle } from '../../src/bundle/format.js';
import { connect } from '../../src/client/index.js';
import { bundleFile } from '../../src/client/submit-request.js';
import { variablesOf } from '../../src/transport/nats/access.js';
import { eventually } from '../support/cli-process.js';
import { RealCluster } from '../support/real-cluster.js';
import { DEPLOY, Secrets } from '../support/secrets.js';
import { dial } from '../transport/nats/fixtures.js';

const TALLY = 'test/security/fixtures/tally.ts';
const STATE = 'KV_natstorm-default-state';
const secrets = new Secrets('127.0.0.1');
const passwords = secrets.env('127.0.0.1', 'nats.env');
const tlsCa = secrets.path('ca.pem');
const accessAs = (user: string) => ({
  user,
  password: passwords[`NATSTORM_${user.toUpperCase()}_PASSWORD`],
  tlsCa,
});
let cluster: RealCluster;

const envAs = (user: string) => {
  const { NATS_USER, NATS_PASSWORD, NATS_CA } = variablesOf({ servers: [], access: accessAs(user) });
  return { NATS_USER, NATS_PASSWORD, NATS_CA };
};
const cliAs = (user: string, ...args: string[]) => cluster.spawn(args, { env: envAs(user) }).exited;

async function clientAs(user: string, options = {}) {
  const client = await connect({ servers: cluster.url, ...accessAs(user), ...options });
  onTestFinished(() => client.close());
  return client;
}

async function bareAs(user: string) {
  const options = { user, pass: accessAs(user).password, inboxPrefix: `_INBOX.${user}` };
  const nats = await connectBare({
    servers: cluster.url,
    ...options,
    tls: { caFile: tlsCa, servername: '', host: '127.0.0.1' },
  });
  onTestFinished(() => nats.close());
  return nats;
}

beforeAll(async () => {
  const variables = {
    ...passwords,
    NATS_STORE_DIR: secrets.path('store'),
    NATS_SERVER_CERT: secrets.path('127.0.0.1', 'server.pem'),
    NATS_SERVER_KEY: secrets.path('127.0.0.1', 'server.key'),
  };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const server = { jetStream: false, args: ['--config', join(DEPLOY, 'nats-server.conf')] };
  cluster = await RealCluster.start({
    supervisors: 1,
    server,
    env: envAs('daemon'),
    access: accessAs('submitter'),
  });
  vi.unstubAllEnvs();
  const args = { database: 'postgres://app:hunter2@db/shop', apiKey: 'hunter2' };
  await cluster.client.submit({ file: TALLY, args });
  await eventually('a dead letter', async () => (await cluster.client.status('tally')).deadLetters);
});
afterAll(async () => {
  await cluster?.stop();
  secrets.remove();
});

test('a viewer can read everything, and sees no password', async () => {
  const viewer = await clientAs('viewer');
  expect((await viewer.cluster()).supervisors).toMatchObject([{ id: 's1' }]);
  expect(await viewer.list()).toMatchObject([{ name: 'tally', status: 'active' }]);
  expect(await viewer.errors('tally')).toEqual(await cluster.client.errors('tally'));
  expect(await viewer.deadLetters.list('tally')).toMatchObject([{ tuple: { n: 3 } }]);
  expect((await viewer.state('tally', 'tally')).entries).toMatchObject([{ key: 'seen' }]);
  const { code, stdout } = await cliAs('viewer', 'status', 'tally');
  expect(code).toBe(0);
  expect(stdout).toContain('arg: database=postgres://app:***@db/shop\narg: apiKey=***');
});

test.each(['viewer', 'submitter'])('a %s can read metrics and logs, and tap tuples', async (user) => {
  const client = await clientAs(user);
  const first = async (items, fits = (_) => true) => {
    for await (const item of items) if (fits(item)) return item;
  };
  const [tapped, line, { workers }] = await Promise.all([
    first(client.tap('tally', 'numbers')),
    first(client.logs('tally', { follow: true }), ({ message }) => message === 'the tally is ready'),
    client.totals('tally'),
  ]);
  expect(tapped).toMatchObject({ tuple: { n: expect.any(Number) } });
  expect(line).toMatchObject({ worker: 's1:0' });
  expect(workers).toMatchObject([{ answered: true }]);
});

test('a viewer’s submit is refused in one line', async () => {
  expect(await cliAs('viewer', 'submit', TALLY, '--name', 'mine')).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(
      /^natstorm: .*this NATS user may not publish to natstorm\.default\.nimbus; .*\n$/,
    ),
  });
});

test('every other change is refused to a viewer by the server’s word, not by a timeout', async () => {
  const viewer = await clientAs('viewer');
  const graph = { guarantee: 'at-least-once', components: [] };
  const attempts = {
    'natstorm.default.nimbus': () => viewer.kill('tally'),
    '$O.natstorm-default-bundles.': () =>
      viewer.submitBundle({ name: 'big', graph, bytes: Buffer.alloc(2 ** 21) }),
    '$JS.API.STREAM.PURGE.': () => viewer.deadLetters.purge('tally'),
  };
  for (const [subject, attempt] of Object.entries(attempts))
    await expect(attempt()).rejects.toThrow(`may not publish to ${subject}`);
  expect((await viewer.deadLetters.replay('tally')).stayed).toMatchObject([
    { reason: expect.stringContaining('may not publish to natstorm.default.worker.') },
  ]);
  await expect(viewer.setLogLevel('tally', 'debug')).rejects.toThrow('may not publish');
  await expect(clientAs('viewer', { cluster: 'other' })).rejects.toThrow('may not publish');
  expect(await viewer.status('tally')).toMatchObject({ status: 'active', deadLetters: 1 });
});

test.each(['viewer', 'submitter'])('a %s can neither write state nor listen to others', async (user) => {
  const { bus } = await dial(cluster.url, { access: accessAs(user) });
  for (const subject of [
    '$KV.natstorm-default-state.topology.tally',
    '$KV.natstorm-default-heartbeats.supervisor.s1',
    '$JS.API.STREAM.CREATE.mine',
    ...['DELETE', 'PURGE', 'UPDATE', 'MSG.DELETE'].map((verb) => `$JS.API.STREAM.${verb}.${STATE}`),
    `$JS.API.CONSUMER.CREATE.${STATE}`,
    '$JS.API.STREAM.MSG.GET.OBJ_natstorm-default-bundles',
    'natstorm.default.run.any.thing',
  ])
    await expect(bus.request(subject, Buffer.from('{}'), 60_000)).rejects.toMatchObject({
      fault: 'forbidden',
    });

  const others = ['daemon', 'submitter', 'viewer'].filter((other) => other !== user);
  const subjects = [
    ...others.map((other) => `_INBOX.${other}.>`),
    '_INBOX.>',
    'natstorm.default.nimbus',
    'natstorm.default.run.>',
    '$KV.>',
    '>',
  ];
  const [heard, refused] = [[], []];
  for (const subject of subjects)
    bus.subscribe(
      subject,
      (message) => heard.push(message.subject),
      () => refused.push(subject),
    );
  await bus.flush();
  await cluster.client.list();
  await bus.flush();
  expect({ heard, refused }).toEqual({ heard: [], refused: subjects });
});

test('the answer to a viewer’s read cannot be steered into a bucket', async () => {
  const viewer = await bareAs('viewer');
  const info = `$JS.API.STREAM.INFO.${STATE}`;
  for (const reply of ['$KV.natstorm-default-state.topology.stray', `$JS.API.STREAM.PURGE.${STATE}`]) {
    viewer.publish(info, '', { reply });
    await viewer.request(info, '', { timeout: 60_000 });
  }
  // This write is behind anything that those answers set off.
  await cluster.client.deactivate('tally');
  expect(await cluster.client.list()).toMatchObject([{ name: 'tally', status: 'inactive' }]);
  await cluster.client.activate('tally');
});

test('a submitter can give every command, and a viewer can wait for the end', async () => {
  const { client } = cluster;
  expect(await client.skip('tally', 'tally')).toBe(0);
  expect(await client.deadLetters.purge('tally')).toBe(1);
  const { graph, bytes } = await bundleFile({ file: TALLY });
  const asset = { name: 'large', mode: 0o644, data: randomBytes(1_200_000).toString('base64') };
  const large = await packBundle({ ...JSON.parse(gunzipSync(bytes).toString()), assets: [asset] });
  const waiting = (await clientAs('viewer')).wait('tally');
  await client.updateBundle({ name: 'tally', graph, bytes: large, args: { count: '0' } });
  expect(await waiting).toMatchObject({ name: 'tally' });
  await client.kill('tally');
  expect(await client.list()).toEqual([]);
  const daemons = [...cluster.nimbuses, ...cluster.supervisors.values()];
  const logs = daemons.map(({ process }) => process.stderr).join('') + cluster.workerOutput('tally');
  expect(logs).not.toMatch(new RegExp(`PERMISSIONS_VIOLATION|${accessAs('daemon').password}`));
});
