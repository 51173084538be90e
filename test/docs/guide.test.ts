// Follows each page of the guide as a reader would. A block whose paragraph names a file is saved as that file, or
// patches it. A `console` block is a transcript: its commands are run, and must print what it shows, in any order.
// There `…` stands for any text, and `^C` for Ctrl-C. Of the `sh` blocks, only replicas are started: the rest installs
// packages or starts a cluster, which this test has already.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import ts from 'typescript';
import { afterAll, beforeAll, expect, test, type ExpectStatic } from 'vitest';
import { findPostgres } from '../../scripts/programs.js';
import { signal } from '../../src/platform/processes.js';
import { PROJECT } from '../support/cli-process.js';
import { codeBlocks, patched } from '../support/code-blocks.js';
import { TestPostgres } from '../support/postgres-server.js';
import { RealCluster } from '../support/real-cluster.js';

const PAGES = readdirSync(join(PROJECT, 'docs/guide'));
/** These only look, so a reader who is too early would give them again. */
const LOOKS = /^(cat|tail|npx natstorm (state|list)) /;
/** A reader who is slow to press Ctrl-C sees this too, with its advice. */
const LONG_WAIT = /^.* cannot fire its next window or timer.*\n {2}.*\n/gm;
const SOON = { timeout: 30_000, interval: 200 };

let cluster: RealCluster;
let postgres: TestPostgres;
let env: NodeJS.ProcessEnv;
const running = new Set<number>();

beforeAll(async () => {
  [cluster, postgres] = await Promise.all([RealCluster.start({ supervisors: 1 }), TestPostgres.start()]);
  const bin = join(cluster.folder, 'bin');
  mkdirSync(bin);
  const npx = `#!/bin/sh\nshift\nexec "${process.execPath}" "${join(PROJECT, 'bin/natstorm.js')}" "$@"\n`;
  writeFileSync(join(bin, 'npx'), npx, { mode: 0o755 });
  const PATH = [bin, process.env.PATH, dirname(findPostgres('psql'))].join(':');
  env = { ...process.env, PATH, HOME: cluster.folder, NATS_URL: cluster.url, DATABASE_URL: postgres.url };
});
afterAll(async () => {
  for (const pid of running) signal(-pid, 'SIGKILL');
  await Promise.all([cluster?.stop(), postgres?.stop()]);
});

function start(command: string, cwd: string) {
  const child = spawn('sh', ['-c', `exec 2>&1; ${command}`], { cwd, env, detached: true });
  running.add(child.pid);
  const exited = once(child, 'close').finally(() => running.delete(child.pid));
  const shell = { pid: child.pid, exited, output: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (shell.output += text));
  return shell;
}

/** The output's lines, sorted, with each that fits a shown line replaced by that. A lone `…` is any further lines. */
function asShown(output: string, shown: string[]) {
  const patternOf = (line: string) =>
    new RegExp(
      `^${line
        .replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')
        .replace(/ +/g, ' +')
        .replaceAll('…', '.*')}$`,
    );
  const lines = output
    .split('\n')
    .filter(Boolean)
    .map((line) => shown.find((one) => one !== '…' && patternOf(one).test(line)) ?? line);
  return (shown.includes('…') ? [...lines.filter((line) => shown.includes(line)), '…'] : lines).sort();
}

async function check(expect: ExpectStatic, command: string, lines: string[], cwd: string) {
  const shown = lines.filter((line) => line !== '^C').sort();
  if (lines.includes('^C')) {
    const shell = start(command, cwd);
    const lines = () => asShown(shell.output.replace(LONG_WAIT, ''), shown);
    await expect.poll(lines, { ...SOON, message: command }).toEqual(shown);
    signal(-shell.pid, 'SIGINT');
    return shell.exited;
  }
  const fails = shown.some((line) => line.startsWith('natstorm: '));
  async function run() {
    const shell = start(command, cwd);
    const [code] = await shell.exited;
    return { lines: asShown(shell.output, shown), ended: code === (fails ? 1 : 0) || shell.output };
  }
  if (!LOOKS.test(command)) return expect(await run(), command).toEqual({ lines: shown, ended: true });
  await expect.poll(run, { ...SOON, message: command }).toEqual({ lines: shown, ended: true });
}

/** Every version of every TypeScript file that the pages have had, by its path. */
const sources = new Map<string, string>();

test.concurrent.for(PAGES)('%s prints what it shows', async (page, { expect }) => {
  const cwd = join(cluster.folder, basename(page, '.md'));
  mkdirSync(cwd);
  symlinkSync(join(PROJECT, 'node_modules'), join(cwd, 'node_modules'));
  const blocks = codeBlocks(`docs/guide/${page}`);
  expect(blocks.map(({ language }) => language)).toContain('console');

  const replicas = [];
  for (const block of blocks) {
    if (block.language === 'sh') {
      for (const command of block.code.match(/^npx natstorm serve .*/gm) ?? [])
        replicas.push(start(command, cwd));
      continue;
    }
    if (block.language === 'console') {
      for (const entry of block.code.split(/^\$ /m).slice(1)) {
        const [command, ...lines] = entry.trimEnd().split('\n');
        await check(expect, command, lines, cwd);
      }
      continue;
    }
    const path = join(cwd, block.file);
    const code = block.language === 'diff' ? patched(readFileSync(path, 'utf8'), block) : block.code;
    writeFileSync(path, code);
    if (path.endsWith('.ts')) sources.set(join(PROJECT, `${sources.size}-${block.file}`), code);
  }
  for (const { pid } of replicas) signal(-pid, 'SIGTERM');
  await Promise.all(replicas.map(({ exited }) => exited));
});

test('the code of those pages passes the strict type checker', () => {
  const { config } = ts.readConfigFile(join(PROJECT, 'tsconfig.json'), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, PROJECT);
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => sources.get(path) ?? ts.sys.readFile(path);
  const program = ts.createProgram([...sources.keys()], options, host);
  const errors = [...sources.keys()].flatMap((path) =>
    program.getSemanticDiagnostics(program.getSourceFile(path)),
  );
  expect(sources.size).toBeGreaterThanOrEqual(PAGES.length);
  expect(ts.formatDiagnostics(errors, host)).toBe('');
});
