import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import Papa from 'papaparse';
import { expect, onTestFinished, test } from 'vitest';
import { seededRandom } from '../../src/platform/random.js';
import { eventually } from '../support/cli-process.js';
import { range, sorted } from '../support/local-rig.js';
import { killWorkers, RealCluster } from '../support/real-cluster.js';

const KILLS = Number(process.env.KILLS ?? 4);

test('a file that grows and is rotated reaches files that roll, each row once, through killed workers', async () => {
  const cluster = await RealCluster.start({ supervisors: 1 });
  onTestFinished(() => cluster.stop());
  const folder = join(cluster.folder, 'files');
  const [input, output] = [join(folder, 'in.csv'), join(folder, 'out')];
  fs.mkdirSync(output, { recursive: true });
  fs.writeFileSync(input, 'n,text\n');
  await cluster.run('submit', 'test/connectors/files/fixtures/followed-copy.ts', '--arg', `folder=${folder}`);

  // As a loader would, it takes each file away as soon as it appears. One that is not whole would not unpack.
  const found: number[] = [];
  const collect = () => {
    for (const name of fs.readdirSync(output).filter((name) => !name.startsWith('.'))) {
      const text = gunzipSync(fs.readFileSync(join(output, name))).toString();
      fs.rmSync(join(output, name));
      for (const { n, text: cell } of Papa.parse(text.trimEnd(), { header: true }).data)
        found.push(cell === `row\n${n}` ? Number(n) : NaN);
    }
    return found.length;
  };
  let [written, ticks] = [0, 0];
  const writing = setInterval(() => {
    // On a slow disk, the sink would otherwise fall ever further behind.
    if (written - found.length > 10_000) return;
    fs.appendFileSync(
      input,
      range(50)
        .map(() => `${written},"row\n${written++}"\n`)
        .join(''),
    );
    if (++ticks % 40 !== 0) return;
    (ticks % 80 === 0 ? fs.copyFileSync : fs.renameSync)(input, `${input}.${ticks}`);
    fs.writeFileSync(input, 'n,text\n');
  }, 20);
  onTestFinished(() => clearInterval(writing));

  const random = seededRandom(1);
  for (let kill = 0; kill < KILLS; kill++) {
    const before = written;
    await eventually('rows from after the last kill', () => collect() > before);
    await pause(random.fraction() * 500);
    await killWorkers([cluster.workers()[kill % 2]]);
  }
  clearInterval(writing);
  await eventually('every row', () => collect() >= written);
  await cluster.run('kill', 'followed-copy');
  collect();
  expect(sorted(found)).toEqual(range(written));
}, 300_000);
