// Through the built program, whose copy of the bundler has itself been bundled.
import { expect, test } from 'vitest';
import { runCli } from '../support/cli-process.js';
import { project, source } from './project.js';

const job = (bolt: string, settings = '') => `
  import { readFileSync } from 'node:fs';
  import { bolt, iterableSpout, topology } from 'natstorm';
  import { jsonLinesSink } from 'natstorm/files';
  export default topology('sample', (t) => {
    const one = t.spout('one', iterableSpout({ fields: ['n'], open: () => [{ n: 1 }] }));
    t.bolt('last', ${bolt}, { inputs: [one.shuffle()], ${settings} });
  }, { assets: ['a.txt'] });`;

const run = (text: string) =>
  runCli(['run', 'job.ts'], { cwd: project({ 'job.ts': text, 'a.txt': 'the asset' }) });

test('a thread has the SDK, and finds an asset beside its module', async () => {
  const reader = `bolt({ execute: () => console.log(readFileSync(new URL('a.txt', import.meta.url), 'utf8')) })`;
  expect(await run(job(reader, 'thread: true'))).toMatchObject({ code: 0, stdout: 'the asset\n' });
});

test('a thread that dies in cleanup fails the run, with its cause', async () => {
  const dying = `bolt({ execute() {}, cleanup: () => new Promise(() => setTimeout(() => { throw new Error('too late'); })) })`;
  expect(await run(job(dying, 'thread: true'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('too late'),
  });
});

test('a sink does not write beside its module, where the output would be lost', async () => {
  const { code, stderr } = await run(job(`jsonLinesSink(__dirname + '/out.jsonl')`));
  expect(stderr).toContain('out.jsonl is in the unpacked bundle, which is removed after the run');
  expect(code).toBe(1);
});

test.each([
  ['require.resolve', `require.resolve('./plugin.js')`],
  ['a computed name', 'require(name)'],
])('a package that looks a module up by %s is told to be external', async (_, lookup) => {
  const cwd = project({
    'job.ts': source({ top: `import load from 'plugins'; load('./plugin.js');` }),
    'node_modules/plugins/index.js': `module.exports = (name) => ${lookup};`,
    'node_modules/plugins/plugin.js': '',
  });
  const { stderr } = await runCli(['run', 'job.ts'], { cwd });
  expect(stderr).toMatch(/job\.ts:2: .*pass "--external plugins".*Cannot find module '.\/plugin\.js'/);
});
