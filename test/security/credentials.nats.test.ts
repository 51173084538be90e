import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { eventually, PROJECT } from '../support/cli-process.js';
import { reservePort } from '../support/ports.js';
import { RealCluster, unlessMissing } from '../support/real-cluster.js';
import { newOperator, newUserKey, Secrets } from '../support/secrets.js';

const secrets = new Secrets('127.0.0.1', 'client');
afterAll(() => secrets.remove());

const operator = newOperator();
const [user, key] = [operator.newUser(), newUserKey()];
const tls = {
  tlsCa: secrets.path('ca.pem'),
  tlsCert: secrets.path('client', 'server.pem'),
  tlsKey: secrets.path('client', 'server.key'),
};
const creds = secrets.write('user.creds', user.creds);
const nkey = secrets.write('user.nk', key.seed);

// Passwords are tried with the shipped configuration, in permissions.nats.test.ts.
test.each([
  {
    way: 'a credentials file and a client certificate, in flags',
    config: `${operator.config}
      tls {
        cert_file: "${secrets.path('127.0.0.1', 'server.pem')}"
        key_file: "${secrets.path('127.0.0.1', 'server.key')}"
        ca_file: "${tls.tlsCa}"
        verify: true
        timeout: 30
      }`,
    access: { creds, ...tls },
    flags: [
      '--creds',
      relative(PROJECT, creds),
      '--tls-ca',
      tls.tlsCa,
      '--tls-cert',
      tls.tlsCert,
      '--tls-key',
      tls.tlsKey,
    ],
    hidden: [user.seed, user.jwt, readFileSync(tls.tlsKey, 'utf8').split('\n')[1]],
  },
  {
    way: 'an nkey, in the environment',
    config: `authorization { users [{ nkey: ${key.publicKey} }], timeout: 30 }`,
    access: { nkey },
    env: { NATS_NKEY: nkey },
    hidden: [key.seed],
  },
  {
    way: 'a token, in the environment',
    config: 'authorization { token: open-sesame, timeout: 30 }',
    access: { token: 'open-sesame' },
    env: { NATS_TOKEN: 'open-sesame' },
    hidden: ['open-sesame'],
  },
])(
  'every process gets in with $way, and none gives it away',
  async ({ config, access, flags = [], env, hidden }) => {
    const monitor = await reservePort();
    const server = { config, args: ['--http_port', `${monitor}`] };
    const cluster = await RealCluster.start({ supervisors: 1, server, access, daemonArgs: flags, env });
    onTestFinished(() => cluster.stop());

    const submit = await cluster.spawn(['submit', 'test/security/fixtures/connected-tally.ts', ...flags], {
      env,
    }).exited;
    expect(submit).toMatchObject({ code: 0, stderr: '' });
    await eventually(
      'the thread’s state',
      async () => (await cluster.client.state('tally', 'tally')).entries.length,
    );
    await eventually('the heartbeat thread to be let in', async () => {
      const { connections } = await (await fetch(`http://127.0.0.1:${monitor}/connz`)).json();
      return connections.some(({ name, in_msgs: sent }) => name === 'natstorm heartbeat s1:0' && sent > 0);
    });

    const [{ pid }] = cluster.workers();
    const daemons = [...cluster.nimbuses, ...cluster.supervisors.values()].map(({ process }) => process);
    const everything = [
      execFileSync('ps', ['-ww', '-o', 'args=', '-p', `${pid}`], { encoding: 'utf8' }),
      ...[submit, ...daemons].flatMap(({ stdout, stderr }) => [stdout, stderr]),
      ...contentsOf(cluster.folder),
      ...contentsOf(join(cluster.servers[0].folder, 'jetstream')),
    ].join('\n');
    for (const sign of ['worker/main.js', 'started a worker', 'the tally is ready', '"wantedWorkers"'])
      expect(everything.includes(sign), sign).toBe(true);
    expect(hidden.filter((secret) => everything.includes(secret))).toEqual([]);
  },
);

function contentsOf(folder: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .flatMap(
      (entry) => unlessMissing(() => readFileSync(join(entry.parentPath, entry.name), 'latin1')) ?? [],
    );
}
