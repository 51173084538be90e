import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { PROJECT } from './support/cli-process.js';
import { RealCluster } from './support/real-cluster.js';

const INSTALL_LIMIT_MS = 300_000;

const INSTALL = ['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund'];

const TOPOLOGY = `
import { bolt, topology } from 'natstorm';
import { fileLines } from 'natstorm/files';

const shout = bolt({ execute: ({ line }: { line: string }) => console.log(line.toUpperCase()) });

export default topology('shout', (t, args) => {
  const lines = t.spout('lines', fileLines(args.input));
  // @ts-expect-error: the stream has no such field
  void (() => lines.byFields('lime'));
  t.bolt('shout', shout, { inputs: [lines.byFields('line')] });
});
`;

const SUBMITTER = `
import { connect } from 'natstorm/client';

const client = await connect();
const { name } = await client.submit({ file: 'shout.mts', name: process.argv[2], args: { input: 'text.txt' } });
await client.wait(name);
console.log((await client.status(name)).status);
await client.close();
`;

let cluster;
let source;

async function exec(cwd, program, ...args) {
  // As in a user's shell: nothing of the npm script that runs these tests.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_(config_local_prefix|package|lifecycle)/.test(name),
  );
  const env = { ...Object.fromEntries(inherited), NATS_URL: cluster.url };
  const { stdout } = await promisify(execFile)(program, args, { cwd, env, timeout: INSTALL_LIMIT_MS }).catch(
    (error) => {
      throw new Error(`${error.message}${error.stdout}`, { cause: error });
    },
  );
  return stdout;
}

// Packing builds, so it is done in a copy: other tests are running from this dist.
beforeAll(async () => {
  cluster = await RealCluster.start({ supervisors: 0 });
  source = join(cluster.folder, 'source');
  const files = await exec(PROJECT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((file) => file && existsSync(join(PROJECT, file)))) {
    await cp(join(PROJECT, file), join(source, file));
  }
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false'];
  await exec(source, 'git', 'init');
  await exec(source, 'git', 'add', '.');
  await exec(source, 'git', ...identity, 'commit', '--no-verify', '-m', 'Copy');
  await symlink(join(PROJECT, 'node_modules'), join(source, 'node_modules'));
});
afterAll(() => cluster?.stop());

async function packed() {
  const lines = (await exec(source, 'npm', 'pack', '--silent')).trim().split('\n');
  return join(source, lines.at(-1));
}

test.each([
  ['tarball', packed],
  ['git', () => `git+${pathToFileURL(source)}`],
])(
  "installed from %s, the package runs, submits and type-checks a user's topology, and starts a project",
  async (origin, specifier) => {
    const cwd = join(cluster.folder, origin);
    await mkdir(cwd);
    await writeFile(join(cwd, 'package.json'), '{}');
    const from = await specifier();
    await exec(cwd, ...INSTALL, from);
    await writeFile(join(cwd, 'shout.mts'), TOPOLOGY);
    await writeFile(join(cwd, 'submit.mjs'), SUBMITTER);
    await writeFile(join(cwd, 'submit.mts'), SUBMITTER);
    await writeFile(join(cwd, 'text.txt'), 'hello\n');

    const bin = join(cwd, 'node_modules/.bin/natstorm');
    expect(await exec(cwd, bin, 'run', 'shout.mts', '--arg', 'input=text.txt')).toBe('HELLO\n');

    // The installed copy's own supervisor, and so its own worker.
    const supervisor = await cluster.addSupervisor(origin, 1, { bin });
    await exec(cwd, bin, 'submit', 'shout.mts', '--name', origin, '--arg', 'input=text.txt', '--wait');
    expect(await exec(cwd, process.execPath, 'submit.mjs', origin)).toBe('completed\n');
    expect(cluster.workerOutput(origin).match(/^HELLO$/gm)).toHaveLength(2);
    await supervisor.terminate();

    const types = ['--typeRoots', join(PROJECT, 'node_modules/@types'), '--types', 'node'];
    const strictly = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2022', ...types];
    await exec(cwd, join(PROJECT, 'node_modules/.bin/tsc'), ...strictly, 'shout.mts', 'submit.mts');

    await exec(cwd, bin, 'init', 'starter');
    const starter = join(cwd, 'starter');
    const { natstorm } = JSON.parse(await readFile(join(starter, 'package.json'), 'utf8')).dependencies;
    // Installing from git was shown above, and is slow.
    if (origin === 'git') return expect(natstorm.split('#')[0]).toBe(from);
    expect(natstorm).toBe(`file:${relative(starter, from)}`);
    await exec(starter, ...INSTALL);
    expect(await exec(starter, 'npm', 'start')).toContain('ada spent 15.00');
    expect(await exec(starter, 'npm', 'test')).toContain('1 passed');

    // pg is optional. Once the project has it, a natstorm that is installed elsewhere finds it.
    await writeFile(
      join(starter, 'db.ts'),
      `import 'natstorm/postgres'; export { default } from './topology.js';`,
    );
    await expect(exec(starter, bin, 'run', 'db.ts')).rejects.toThrow('run "npm install pg"');
    await symlink(join(PROJECT, 'node_modules/pg'), join(starter, 'node_modules/pg'));
    expect(await exec(starter, bin, 'run', 'db.ts')).toContain('bob spent 4.50');
  },
  INSTALL_LIMIT_MS,
);
