import { gzipSync } from 'node:zlib';
import { topology } from 'natstorm';
import { fileLines } from 'natstorm/files';
import { testTopology } from 'natstorm/testing';
import { expect, onTestFinished, test } from 'vitest';
import { CliProcess } from '../../support/cli-process.js';
import { range } from '../../support/local-rig.js';

function piped(...args: string[]) {
  const flags = args.flatMap((arg) => ['--arg', arg]);
  const running = new CliProcess(['run', 'test/connectors/files/fixtures/piped.ts', ...flags], {
    stdin: true,
  });
  onTestFinished(() => running.kill());
  running.child.stdin.on('error', () => {});
  return running;
}

const csvOf = (count) =>
  `n,text\n${range(count)
    .map((n) => `${n},"a\nb"\n`)
    .join('')}`;

test('a flow fits in a pipe, with each row once through a rollback, and nothing else in its output', async () => {
  const running = piped('failAt=15000');
  running.child.stdin.end(gzipSync(csvOf(20_000)));
  const { code, stdout, stderr } = await running.exited;
  expect([code, stdout === csvOf(20_000)], stderr).toEqual([0, true]);
  expect(stderr).toMatch(/^loaded\n(first row\n)+/);
});

test("a line break in the header's cell is kept for later batches", async () => {
  const running = new CliProcess(['run', 'test/connectors/files/fixtures/copied.ts'], { stdin: true });
  onTestFinished(() => running.kill());
  const text = `id,"Price\n(EUR)"\n${range(10_000)
    .map((n) => `${n},1\n`)
    .join('')}`;
  running.child.stdin.end(text);
  const { code, stdout } = await running.exited;
  expect([code, stdout === text]).toEqual([0, true]);
});

test('rows come out as they go in, and the run ends when its reader leaves', async () => {
  const running = piped('as=json', 'follow=yes');
  running.child.stdin.write('n,text\n1,a\n2,"b');
  await running.printed(/"a"/);
  expect(running.stdout).toBe('{"n":1,"text":"a"}\n');
  running.child.stdout.destroy();
  running.child.stdin.write('"\n');
  expect(await running.exited).toMatchObject({ code: 0, stderr: 'loaded\n' });
});

test('rows may end in CR', async () => {
  const running = piped();
  running.child.stdin.end('n,text\r1,a\r2,b\r');
  expect(await running.exited).toMatchObject({ code: 0, stdout: 'n,text\n1,a\n2,b\n' });
});

test('gzip that is cut short fails the run', async () => {
  const running = piped();
  running.child.stdin.end(gzipSync(csvOf(10)).subarray(0, -4));
  expect(await running.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('cut short') });
});

test('anywhere else, "-" is refused', async () => {
  const build = (t) => void t.spout('lines', fileLines('-'));
  await expect(testTopology(topology('lines', build))).rejects.toThrow('only under "natstorm run"');
});
