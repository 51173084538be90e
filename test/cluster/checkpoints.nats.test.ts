import { rmSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { connect } from 'nats';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { seededRandom } from '../../src/platform/random.js';
import { sharedCluster } from '../faults/fault-cases.js';
import { eventually } from '../support/cli-process.js';
import { killWorkers, type RealCluster } from '../support/real-cluster.js';

const FILE = 'test/cluster/fixtures/paced-word-count.ts';
/** Over 2 MB, much of it prose. */
const TEXT = createRequire(import.meta.url).resolve('typescript/lib/lib.dom.d.ts');

// The tests mostly wait, so they run side by side. The word count has a cluster of its own to hurt.
const [hurt, calm] = [sharedCluster({}), sharedCluster({ supervisors: 1 })];

const submit = (name: string, ...flags: string[]) => [
  'submit',
  FILE,
  '--name',
  name,
  '--arg',
  `input=${TEXT}`,
  '--arg',
  'rate=200',
  ...flags,
];

async function wordsCounted(cluster: RealCluster, name: string) {
  const { entries } = await cluster.client.state(name, 'count');
  return entries.reduce((sum, { value }) => sum + value, 0);
}

/** Resolves to the words in the first checkpoint that has more than the current one. */
async function progress(cluster: RealCluster, name: string) {
  const before = await wordsCounted(cluster, name);
  return eventually('a checkpoint with more words', async () => {
    await pause(200);
    const now = await wordsCounted(cluster, name);
    return now > before && now;
  });
}

test.concurrent(
  "the word count equals a plain loop's after ten kills, a rebalance, updates and a restart of everything",
  async () => {
    const { cluster } = hurt;
    const words = (await readFile(TEXT, 'utf8')).toLowerCase().match(/\p{L}+/gu);
    const expected = new Map();
    for (const word of words) expected.set(word, (expected.get(word) ?? 0) + 1);
    const output = join(cluster.folder, 'counts.tsv');
    const random = seededRandom(5);
    await cluster.run(...submit('words', '--arg', `output=${output}`));

    const killOne = async () => {
      await pause(random.fraction() * 1000);
      const workers = cluster
        .workers()
        .sort((a, b) => a.supervisor.localeCompare(b.supervisor) || a.slot - b.slot);
      await killWorkers([workers[Math.floor(random.fraction() * workers.length)]]);
    };
    const restartEverything = async () => {
      const daemons = [...cluster.nimbuses, ...cluster.supervisors.values()];
      await Promise.all(daemons.map((daemon) => daemon.kill()));
      await killWorkers(cluster.workers());
      await cluster.servers[0].restart();
      await Promise.all(daemons.map((daemon) => daemon.restart()));
      await eventually('the client to reconnect', () => cluster.client.list().catch(() => undefined));
    };
    const rebalance = () => cluster.run('rebalance', 'words', '--workers', '3', '--parallelism', 'count=3');
    const update = async () =>
      expect(await cluster.run('update', 'words', FILE, '--arg', 'rate=250')).toMatch(
        /is updated\n.*on 3 workers/,
      );
    // Recovery and checkpoints go on without it, until everything is restarted.
    const killNimbus = () => cluster.nimbuses[0].kill();
    const kills = (count: number) => Array(count).fill(killOne);

    await progress(cluster, 'words');
    for (const fault of [
      ...kills(3),
      rebalance,
      ...kills(3),
      update,
      killNimbus,
      ...kills(2),
      restartEverything,
      ...kills(2),
    ]) {
      await fault();
      // Input was left after the fault, and goes on being counted.
      expect(await progress(cluster, 'words')).toBeLessThan(words.length);
    }
    await cluster.run('update', 'words', FILE, '--arg', 'rate=1000000');
    await cluster.run('wait', 'words');

    const lines = (await readFile(output, 'utf8')).trimEnd().split('\n');
    const counts = lines.map((line) => line.split('\t')).map(([word, count]) => [word, Number(count)]);
    expect(new Map(counts)).toEqual(expected);
    expect(await cluster.run('state', 'words', 'count', 'the')).toMatch(
      new RegExp(`^counts +\\d+ +the +${expected.get('the')}$`, 'm'),
    );
  },
  300_000,
);

test.concurrent(
  'a deploy script creates, leaves alone and resumes, and a purge removes what kill keeps',
  async () => {
    const { cluster } = calm;
    const deploy = (...flags) => cluster.run(...submit('deployed', '--workers', '1', '--update', ...flags));
    expect(await deploy()).toContain('guarantee: exactly-once');
    expect(await deploy('--dry-run')).toBe('deployed would be left unchanged\n');
    expect(await cluster.run('status', 'deployed')).toMatch(/^checkpoint: \d+, taken \d+ s ago$/m);
    expect(await cluster.run('kill', 'deployed')).toMatch(/checkpoint \d+ is kept/);
    expect(await deploy()).toContain('is resumed');
    expect(await cluster.run('kill', 'deployed', '--purge')).toBe('deployed is killed\n');
  },
);

test.concurrent.for([
  [
    'damaged',
    (bucket, key, value) => bucket.put(key, Buffer.concat([value.subarray(0, -1), Buffer.of(~value.at(-1))])),
  ],
  ['missing', (bucket, key) => bucket.purge(key)],
])(
  'a %s checkpoint that no host has stops the topology, and says so',
  async ([name, spoil], { onTestFinished }) => {
    const { cluster } = calm;
    const { run } = await cluster.client.submit({
      file: FILE,
      name,
      workers: 1,
      args: { input: TEXT, rate: '200' },
    });
    await progress(cluster, name);
    await cluster.client.deactivate(name);
    const nats = await connect({ servers: cluster.url });
    onTestFinished(() => nats.close());
    const bucket = await nats.jetstream().views.kv('natstorm-default-checkpoints');
    const keys = [];
    for await (const key of await bucket.keys(`${run}.*.*.segment.>`)) keys.push(key);
    for (const key of keys) {
      const entry = await bucket.get(key);
      if (entry) await spoil(bucket, key, entry.value);
    }
    // A host that has its own copy would not fetch them.
    for (const copy of globSync(`supervisors/*/state/${run}.*`, {
      cwd: cluster.folder,
      onlyDirectories: true,
      absolute: true,
    }))
      rmSync(copy, { recursive: true });
    await killWorkers(cluster.workers().filter(({ topology }) => topology === name));

    const { code, stderr } = await cluster.cli('wait', name);
    expect(code).toBe(1);
    expect(stderr).toMatch(
      new RegExp(`failed: .*the checkpoint cannot be restored, as \\S+ is ${name}: .*--fresh`),
    );
  },
);
