import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect as connectNats } from 'nats';
import { expect, onTestFinished, test } from 'vitest';
import { buildFile } from '../../src/bundle/build.js';
import { connect } from '../../src/client/index.js';
import { project } from '../bundle/project.js';
import { CliProcess, eventually, isAlive, runCli } from '../support/cli-process.js';
import { range } from '../support/local-rig.js';
import { TestNatsServer } from '../support/nats-server.js';
import { reservePort } from '../support/ports.js';

const KEYS = 40;

/** A folder with two builds of the job, and a server with its streams. */
async function setUp() {
  const home = project();
  const code = readFileSync(new URL('fixtures/served.ts', import.meta.url), 'utf8');
  for (const version of [1, 2]) {
    const file = join(home, 'job.ts');
    writeFileSync(file, code.replace('VERSION = 1', `VERSION = ${version}`));
    writeFileSync(join(home, `${version}.natstorm`), await buildFile({ file }));
  }
  const server = await TestNatsServer.start();
  onTestFinished(() => server.stop());
  const nats = await connectNats({ servers: server.url });
  onTestFinished(() => nats.close());
  const { streams } = await nats.jetstreamManager();
  for (const name of ['IN', 'OUT']) await streams.add({ name, subjects: [`${name}.>`] });
  const client = await connect({ servers: server.url, cluster: 'served' });
  onTestFinished(() => client.close());
  return { home, server, nats, streams, client };
}

test('replicas share a job, hand it over, and take new code in one update, with exact output', async () => {
  const { home, server, nats, streams, client } = await setUp();
  const output = [];
  nats.subscribe('OUT.>', { callback: (_error, message) => output.push(message.json()) });
  let sent = 0;
  const feeding = setInterval(
    () => nats.publish('IN.n', JSON.stringify({ n: sent, key: sent++ % KEYS })),
    10,
  );
  onTestFinished(() => clearInterval(feeding));

  async function serve(version: number) {
    const port = await reservePort();
    const args = ['serve', `${version}.natstorm`, '--arg', 'stream=IN', '--health-port', `${port}`];
    const env = { NATS_URL: server.url, HOME: home, JOB_SECRET: `of ${version}` };
    const process = new CliProcess(args, { cwd: home, env });
    onTestFinished(() => void process.kill());
    const [, id] = await process.printed(/replica (\S+) has started/);
    return { id, process, probe: (path: string) => fetch(`http://127.0.0.1:${port}${path}`) };
  }
  async function terminate({ process }) {
    process.signal('SIGTERM');
    const { code, stderr } = await process.exited;
    expect(code, stderr).toBe(0);
    expect(stderr).not.toContain('will be replayed');
  }
  /** Waits until just these replicas have workers, each of which gives output. Resolves to the workers' pids. */
  function workingOn(...replicas) {
    const ids = replicas.map(({ id }) => id).sort();
    return eventually(`output from ${ids}`, async () => {
      const { status, workers = [] } = (await client.status('served').catch(() => undefined)) ?? {};
      const isThere =
        status === 'active' && `${workers.map(({ supervisor }) => supervisor).sort()}` === `${ids}`;
      const pids = workers.map(({ pid }) => pid);
      return isThere && pids.every((pid) => output.some((row) => row.pid === pid)) && pids;
    });
  }

  const [a, b, c] = await Promise.all([serve(1), serve(1), serve(1)]);
  await workingOn(a, b, c);
  const d = await serve(1);
  await workingOn(a, b, c, d);
  await terminate(a);
  await workingOn(b, c, d);

  const e = await serve(2);
  await workingOn(e);
  await e.process.printed(/version 2 is prepared/);
  for (const { probe } of [b, e]) await eventually('readiness', async () => (await probe('/readyz')).ok);
  await b.process.kill();
  const [restarted, f] = await Promise.all([serve(1), serve(2)]);
  await restarted.process.printed(/not ready: release 2 has replaced/);
  await eventually('health', async () => (await restarted.probe('/healthz')).ok);
  const statuses = ['/livez', '/readyz'].map(async (path) => (await restarted.probe(path)).status);
  expect(await Promise.all(statuses)).toEqual([200, 503]);
  await workingOn(e, f);
  await Promise.all([restarted, c, d].map(terminate));

  await Promise.all([e, f].map(terminate));
  const g = await serve(2);
  const [pid] = await workingOn(g);
  clearInterval(feeding);
  await eventually('all the output', () => new Set(output.map(({ n }) => n)).size === sent);
  await g.process.kill();
  await eventually('the worker to die with its replica', () => !isAlive(pid));

  const { messages } = (await streams.info('OUT')).state;
  const stored = await Promise.all(range(messages).map((at) => streams.getMessage('OUT', { seq: at + 1 })));
  const rows = stored.map((message) => message.json()).sort((x, y) => x.n - y.n);
  const switchedAt = rows.findIndex(({ version }) => version === 2);
  expect(rows.map(({ pid: _pid, ...row }) => row)).toEqual(
    range(sent).map((n) => {
      const version = n < switchedAt ? 1 : 2;
      return { n, count: Math.floor(n / KEYS) + 1, version, secret: `of ${version}` };
    }),
  );
});

test("the image's command answers the manifests' probes, and takes a job over from a savepoint", async () => {
  const { home, server, nats, streams } = await setUp();
  const template = (name: string) =>
    readFileSync(new URL(`../../deploy/job/${name}`, import.meta.url), 'utf8');
  const [, ...command] = JSON.parse(/^ENTRYPOINT (.*)/m.exec(template('Dockerfile'))[1]);
  const manifests = template('kubernetes.yaml');
  const [, containerPort] = /containerPort: (\d+)/.exec(manifests);
  const probes = [...manifests.matchAll(/httpGet: \{ path: (\S+),/g)].map(([, path]) => path);
  expect(probes).toHaveLength(3);
  const options = { cwd: home, env: { NATS_URL: server.url, HOME: home, JOB_SECRET: 'secret' } };

  /** Starts a replica, and has it write one more row. */
  async function serve(n: number, ...flags: string[]) {
    const port = await reservePort();
    const here = { 'job.natstorm': '1.natstorm', '0.0.0.0': '127.0.0.1', [containerPort]: `${port}` };
    const process = new CliProcess(
      [...command.map((word) => here[word] ?? word), '--arg', 'stream=IN', ...flags],
      options,
    );
    onTestFinished(() => void process.kill());
    await process.printed(/has started/);
    for (const path of probes)
      await eventually(path, async () => (await fetch(`http://127.0.0.1:${port}${path}`)).ok);
    nats.publish('IN.n', JSON.stringify({ n, key: 0 }));
    await eventually('its row', async () => (await streams.info('OUT')).state.messages > n);
    return process;
  }

  await serve(0);
  const saved = await runCli(
    ['savepoint', 'served', 'job.savepoint', '--stop', '--cluster', 'served'],
    options,
  );
  expect(saved.code, saved.stderr).toBe(0);
  const uiPort = await reservePort();
  await serve(1, '--cluster', 'moved', '--from', 'job.savepoint', '--ui-port', `${uiPort}`);
  expect((await streams.getMessage('OUT', { seq: 2 })).json()).toMatchObject({ n: 1, count: 2 });
  expect(await (await fetch(`http://127.0.0.1:${uiPort}/`)).text()).toContain('<title>natstorm');
});
