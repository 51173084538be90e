// `npm run three-hosts`: docs/deployment.md, tried with the files of deploy/ in private network namespaces.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { runIsolated } from '../../bench/isolation.js';
import { connect } from '../../src/client/index.js';
import { findNatsServer } from '../../src/platform/nats-server.js';
import { accessOf } from '../../src/transport/nats/access.js';
import { objectionToReplicas } from '../../src/transport/nats/server-fitness.js';
import { AuditedStream } from '../chaos/audited-stream.js';
import { eventually, PROJECT, runCli } from '../support/cli-process.js';
import { Secrets } from '../support/secrets.js';
import { Host, UNITS } from './host.js';

const INSIDE = 'NATSTORM_THREE_HOSTS_INSIDE';
const IDENTITIES = [
  { name: 'host1', address: '192.0.2.11', knownAs: 'host1.test' },
  { name: 'host2', address: '192.0.2.12', knownAs: '2-east.test' },
  { name: 'host3', address: '192.0.2.13', knownAs: 'host3.test' },
];
const SUPERVISOR = 'natstorm-supervisor';

const version = /\d+\.\d+\.\d+/.exec(execFileSync(findNatsServer(), ['--version'], { encoding: 'utf8' }))[0];
if (objectionToReplicas(version, 3)) {
  console.error('Three servers need nats-server 2.10.23 or later: name one in NATS_SERVER.');
  process.exit(1);
}
if (!process.env[INSIDE]) {
  process.env[INSIDE] = 'yes';
  const code = await runIsolated([process.execPath, ...process.execArgv, ...process.argv.slice(1)]);
  process.exit(code === 'interrupted' ? 130 : code);
}

const folder = mkdtempSync(join(tmpdir(), 'natstorm-three-hosts-'));
const secrets = new Secrets(...IDENTITIES.map(({ knownAs }) => knownAs));
process.on('exit', () => secrets.remove());
const envOf = (role: string) => ({ ...secrets.env(`${role}.env`), NATS_CA: secrets.path('ca.pem') });
const connectAs = (role: string) => connect({ servers: envOf(role).NATS_URL, ...accessOf({}, envOf(role)) });
const passed = (claim: string) => console.log(`ok  ${claim}`);
console.log(`nats-server ${version}; the hosts' files are in ${folder} until all has passed`);

mkdirSync(join(folder, 'bin'));
const programs = {
  natstorm: join(PROJECT, 'bin', 'natstorm.js'),
  'nats-server': resolve(findNatsServer()),
  node: process.execPath,
};
for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(folder, 'bin', name));
process.env.PATH = `${join(folder, 'bin')}:${process.env.PATH}`;
execFileSync('sh', [
  '-ec',
  'ip link add lan type bridge; ip address add 192.0.2.1/24 dev lan; ip link set lan up',
]);
writeFileSync(
  join(folder, 'hosts'),
  IDENTITIES.map(({ address, knownAs }) => `${address} ${knownAs}\n`).join(''),
);
execFileSync('mount', ['--bind', join(folder, 'hosts'), '/etc/hosts']);
const hosts = await Promise.all(
  IDENTITIES.map((identity) => Host.install(identity, 'lan', join(folder, identity.name), secrets)),
);
for (const unit of UNITS) hosts[0].start(unit);
await eventually('the first host to say that it waits', () =>
  hosts[0].logOf(SUPERVISOR).includes('still waiting for JetStream'),
);
for (const host of hosts.slice(1)) for (const unit of UNITS) host.start(unit);

const viewer = await eventually('the stores', () => connectAs('viewer').catch(() => undefined));
const untilWhole = () =>
  eventually('three Nimbuses and three supervisors', async () => {
    const { nimbuses, supervisors } = await viewer.cluster();
    return (
      nimbuses.length === 3 &&
      supervisors.filter(({ leaving }) => !leaving).length === 3 &&
      nimbuses.find(({ leading }) => leading)
    );
  });
await untilWhole();
for (const host of hosts)
  await eventually(`${host.name} to be healthy`, () => host.isHealthy(8080) && host.isHealthy(8081));
for (const host of hosts)
  assert.equal(/.*route handshake error.*/.exec(host.logOf('natstorm-nats'))?.[0], undefined);
passed(
  'the first host has waited for the others; all have joined, over TLS and with passwords, and are healthy',
);

const file = 'test/chaos/topology.ts';
const refusal = async (env, ...args: string[]) => (await runCli(args, { env })).stderr;
assert.match(
  await refusal({ ...envOf('viewer'), NATS_PASSWORD: 'wrong' }, 'list'),
  /refused the credentials/,
);
assert.match(await refusal(envOf('viewer'), 'submit', file, '--arg', 'rate=1/s'), /may not publish/);
passed('a wrong password is refused, and so is a viewer’s submit');

const cluster = {
  folder,
  client: await connectAs('submitter'),
  workers: () => hosts.flatMap(({ workers }) => workers),
};
const orderly = await AuditedStream.start(cluster, { workers: 3 });
const workersBefore = cluster.workers();
await hosts[0].end(SUPERVISOR, 'SIGKILL');
await orderly.flows();
hosts[0].start(SUPERVISOR);
await orderly.flows(200);
assert.deepEqual(cluster.workers(), workersBefore);
passed('workers outlive their supervisor’s crash');
assert.equal(await hosts[0].end(SUPERVISOR, 'SIGTERM'), 0);
assert.deepEqual(hosts[0].workers, []);
await orderly.audit({ once: true });
passed('SIGTERM hands the work over, with no tuple lost or repeated');

hosts[0].start(SUPERVISOR);
const leader = await untilWhole();
const victim = hosts.find(({ name }) => name === leader.host);
const stream = await AuditedStream.start(cluster, { workers: 3 });
assert.equal(victim.workers.length, 1);
const lostAt = Date.now();
await victim.loseForGood();
await stream.status('to leave the lost host', ({ workers }) =>
  workers.every(({ supervisor }) => supervisor !== victim.name),
);
await stream.flows();
assert.match(
  (await runCli(['status', stream.name], { env: envOf('viewer') })).stdout,
  /is active on 3 workers/,
);
await stream.audit();
const pause = (stream.longestPauseMs(lostAt) / 1000).toFixed(1);
passed(
  `${victim.name} is lost with its server, its worker and the leading Nimbus: no tuple is lost, after a pause of ${pause} s`,
);

await Promise.all(hosts.filter((host) => host !== victim).map((host) => host.loseForGood()));
rmSync(folder, { recursive: true, force: true });
process.exit(0);
