import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { project } from '../bundle/project.js';
import { runCli } from '../support/cli-process.js';
import { codeBlocks } from '../support/code-blocks.js';

test("verify finds the manual's module variable, passes its remedy, and writes no output", async () => {
  const blocks = codeBlocks('docs/verify.md');
  const [code, lines, failure, remedy, success] = blocks
    .map((block) => block.code)
    .filter((_, at) => at !== 2);
  const cwd = project({ 'orders.ts': code, 'orders.jsonl': lines });
  expect(await runCli(['verify', 'orders.ts'], { cwd })).toEqual({ code: 1, stdout: failure, stderr: '' });
  writeFileSync(join(cwd, 'orders.ts'), remedy);
  expect(await runCli(['verify', 'orders.ts'], { cwd })).toEqual({ code: 0, stdout: success, stderr: '' });
  expect(readdirSync(cwd).sort()).toEqual(['orders.jsonl', 'orders.ts']);
});

test('verify refuses an endless source before it connects, and takes a file in its place', async () => {
  const cwd = project({
    'copy.ts': `import { flow } from 'natstorm';
      import { subjectSpout } from 'natstorm/nats';
      export default flow('copy', (f) => f.from('news', subjectSpout({ subject: 'news' })).print());`,
    'news.jsonl': '{"n":1}\r\n\n[3]\n{"n":2}',
    'news.csv': 'n\n1\n',
  });
  let connections = 0;
  const server = createServer((socket) => (connections++, socket.destroy())).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const env = { NATS_URL: `nats://127.0.0.1:${server.address().port}` };
  const [refused, replaced, other] = await Promise.all([
    runCli(['verify', 'copy.ts'], { cwd, env }),
    runCli(['verify', 'copy.ts', '--input', 'news=news.jsonl', '--seed', '3', '--json'], { cwd, env }),
    runCli(['verify', 'copy.ts', '--input', 'news=news.csv'], { cwd, env }),
  ]);
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/"news" is endless.*--input SPOUT=FILE/),
  });
  expect(JSON.parse(replaced.stdout)).toMatchObject({ passed: true, seeds: 1, sinks: [{ rows: 2 }] });
  expect(replaced.stderr).toMatch(/leaving out 1 line .*line 3 of news.jsonl is not a JSON object/);
  expect(other).toMatchObject({ code: 1, stderr: expect.stringContaining('line 1 of news.csv is not JSON') });
  expect(connections).toBe(0);
});
