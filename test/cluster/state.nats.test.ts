import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { eventually } from '../support/cli-process.js';
import { expectFailure } from '../support/expect-failure.js';
import { RealCluster } from '../support/real-cluster.js';

const FILE = 'test/cluster/fixtures/carts.ts';

let cluster;
beforeAll(async () => {
  cluster = await RealCluster.start({ supervisors: 1 });
});
afterAll(() => cluster?.stop());

async function job(name: string, more = {}) {
  const folder = join(cluster.folder, `job-${name}`);
  const at = (file: string) => join(folder, file);
  mkdirSync(folder);
  const add = (...users) => appendFileSync(at('input'), users.map((user) => `${user}\n`).join(''));
  const rows = (file = 'output') =>
    existsSync(at(file))
      ? readFileSync(at(file), 'utf8')
          .split('\n')
          .slice(0, -1)
          .map((line) => Object.values(JSON.parse(line)).join(' '))
      : [];
  const written = (count, file?) =>
    eventually(`${count} rows`, () => rows(file).length >= count && rows(file).sort());
  const args = (file = 'output') => ['--arg', `input=${at('input')}`, '--arg', `output=${at(file)}`];
  add('ada', 'bob', 'ada');
  await cluster.client.submit({
    file: FILE,
    name,
    args: { input: at('input'), output: at('output'), ...more },
  });
  await written(3);
  return { at, add, rows, written, args };
}

test.concurrent(
  'a dry run says what becomes of each store, or refuses as the update would, and changes nothing',
  async () => {
    const { at } = await job('dry');
    const dry = (...flags) => cluster.cli('update', 'dry', FILE, '--dry-run', ...flags);
    const [changed, renamed, recut, writing] = await Promise.all([
      dry('--arg', 'version=2', '--arg', 'seen=met', '--drop-state', 'seen'),
      dry('--arg', 'seen=met'),
      dry('--arg', 'length=1d'),
      dry('--arg', `marker=${at('marker')}`),
    ]);
    expect(changed.stdout.split('\n')).toEqual([
      'dry would be updated',
      'state basket/carts: migrated from version 1 to 2',
      'state basket/seen: dropped',
      'state totals/windows: kept',
      '',
    ]);
    expectFailure(renamed, /does not open the state "seen".*--drop-state basket\/seen/);
    expectFailure(recut, /cannot become that of the windows.*--drop-state totals/);
    expect([writing.stdout.includes('basket/carts: not known'), existsSync(at('marker'))]).toEqual([
      true,
      false,
    ]);
    expect(await cluster.run('state', 'dry', 'basket', 'ada')).toMatch(
      /carts +\d +ada +{"items":2}\nseen +\d +ada +true/,
    );
    const table = await eventually('the worker to answer', async () =>
      /^STATE .*\n.*/m.exec(await cluster.run('status', 'dry')),
    );
    expect(table[0]).toMatch(/STATE +KEYS +IN MEMORY +ON DISK +CACHE HITS\nbasket +4 +\d/);
    await cluster.run('kill', 'dry');
    expectFailure(await dry(), /killed/);
    await cluster.run('kill', 'dry', '--purge');
  },
);

test.concurrent(
  'a savepoint of a running job starts a run elsewhere, which writes again only what came after it',
  async () => {
    const { at, add, rows, written, args } = await job('live', { thread: 'true' });
    expect(await cluster.run('savepoint', 'live', at('saved'))).toMatch(
      /^checkpoint \d+ of live is saved in /,
    );
    add('bob');
    expect(await written(4)).toEqual(['ada 1', 'ada 2', 'bob 1', 'bob 2']);
    expect(await cluster.client.get('live', 'basket', 'bob', { store: 'carts' })).toEqual({ items: 2 });
    expectFailure(
      await cluster.cli('submit', FILE, '--name', 'live', '--from', at('saved'), ...args()),
      /already running/,
    );
    add('end');
    await cluster.run('run', FILE, '--from', at('saved'), '--arg', 'version=2', ...args('copy'));
    expect(rows('copy')).toEqual(['bob 101']);

    const whole = readFileSync(at('saved'));
    const spoilt = { short: whole.subarray(0, -1), changed: whole.with(40, whole[40] ^ 1), other: 'PK' };
    for (const [name, bytes] of Object.entries(spoilt)) {
      writeFileSync(at(name), bytes);
      const submitted = cluster.client.submit({
        file: FILE,
        name,
        from: at(name),
        args: { input: 'in', output: 'out' },
      });
      await expect(submitted).rejects.toThrow(name === 'other' ? 'is not one' : 'is damaged or cut short');
    }
  },
);

test.concurrent('with --stop, the new run repeats nothing, and the old one leaves no files', async () => {
  const { at, add, written, args } = await job('moved');
  const { run } = await cluster.client.status('moved');
  expectFailure(await cluster.cli('savepoint', 'moved', at('no/folder'), '--stop'), /cannot be written/);
  expectFailure(await cluster.cli('savepoint', 'moved', at('.'), '--stop'), /it is a folder/);
  expect(await cluster.client.status('moved')).toMatchObject({ status: 'active' });
  expect(await cluster.run('savepoint', 'moved', at('saved'), '--stop')).toMatch(/^moved is killed\n/);
  add('ada');
  const again = ['submit', FILE, '--name', 'moved', '--from', at('saved'), '--workers', '2', ...args()];
  expectFailure(await cluster.cli(...again), /give --fresh/);
  const folders = () =>
    readdirSync(join(cluster.folderOf('s1'), 'state')).filter((name) => name.startsWith(run));
  expect(folders()).toHaveLength(1);
  await cluster.run(...again, '--fresh');
  expect(await written(4)).toEqual(['ada 1', 'ada 2', 'ada 3', 'bob 1']);
  await eventually("the old run's files to go", () => folders().length === 0);
  await cluster.run('kill', 'moved', '--purge');
});

test.concurrent('a run that has completed is saved before --stop removes it', async () => {
  const { at, add } = await job('done');
  add('end');
  await cluster.client.wait('done');
  await cluster.client.savepoint('done', at('saved'), { stop: true });
  const { state } = await cluster.client.forecast({
    file: FILE,
    name: 'done',
    from: at('saved'),
    args: { input: 'in', output: 'out' },
  });
  expect(state.map(({ store, fate }) => `${store} ${fate}`)).toContain('carts kept');
});
