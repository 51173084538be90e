// `npm start [-- FILE]`: counts words on the embedded back end, as `natstorm run` would, and times it.
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client } from '../../src/client/client.js';
import { bundleFile } from '../../src/client/submit-request.js';
import { startEmbedded } from '../../src/local/embedded.js';
import { messageOf } from '../../src/values/errors.js';
import { systemLog } from '../../src/platform/log.js';
import { systemPlatform } from '../../src/platform/platform.js';

const project = fileURLToPath(new URL('../..', import.meta.url));

async function gatherDocs(into: string): Promise<string> {
  const pages = (await readdir(join(project, 'docs'), { recursive: true })).filter((name) =>
    name.endsWith('.md'),
  );
  const paths = [join(project, 'README.md'), ...pages.map((page) => join(project, 'docs', page))];
  const texts = await Promise.all(paths.map((path) => readFile(path, 'utf8')));
  await writeFile(into, texts.join('\n'));
  return into;
}

/** Resolves to the seconds from submit to completion. */
async function countWords(input: string, output: string): Promise<number> {
  const file = fileURLToPath(new URL('topology.ts', import.meta.url));
  const bundle = await bundleFile({ file, args: { input, output }, workers: 1 });
  const embedded = await startEmbedded(systemPlatform(systemLog('warn')));
  try {
    const client = new Client(embedded.cluster);
    const startedAt = performance.now();
    await client.submitBundle(bundle);
    await client.wait(bundle.name);
    return (performance.now() - startedAt) / 1000;
  } finally {
    await embedded.stop();
  }
}

function printResults(source: string, table: string, seconds: number): void {
  const counts = table
    .split('\n')
    .filter(Boolean)
    .map((line) => ({ word: line.split('\t')[0], count: Number(line.split('\t')[1]) }));
  const total = counts.reduce((sum, { count }) => sum + count, 0);
  const figure = (value: number): string => Math.round(value).toLocaleString('en');
  console.log(`The commonest words in ${source}:`);
  for (const { word, count } of counts.slice(0, 10)) console.log(`${figure(count).padStart(12)}  ${word}`);
  console.log(
    `${figure(total)} words, ${figure(counts.length)} distinct, in ${seconds.toFixed(2)} s with start-up: ${figure(total / seconds)} words/s`,
  );
}

const given = process.argv[2];
const scratch = await mkdtemp(join(tmpdir(), 'natstorm-start-'));
try {
  // npm runs scripts in the project's folder, and keeps the caller's in INIT_CWD.
  const input = given
    ? resolve(process.env.INIT_CWD ?? '.', given)
    : await gatherDocs(join(scratch, 'docs.md'));
  const output = join(scratch, 'counts.tsv');
  const seconds = await countWords(input, output);
  printResults(given ?? "natstorm's docs", await readFile(output, 'utf8'), seconds);
} catch (error) {
  console.error(`natstorm: ${messageOf(error)}`);
  process.exitCode = 1;
} finally {
  await rm(scratch, { recursive: true });
}
