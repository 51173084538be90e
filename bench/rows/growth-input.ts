import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { peakResidentMb } from '../measure/processes.js';
import { now } from '../measure/protocol.js';
import type { Row, Trial } from '../row.js';
import { natstorm } from '../systems/natstorm.js';
import { checkCounts, countsOfRepeated, linesOf } from '../workloads/plain-loop.js';

/** Counts the words of a file, to its end. The time is from when its spouts start. */
async function countFile({ scratch, text }: Trial, copies: number): Promise<{ ms: number; peakMb: number }> {
  const folder = mkdtempSync(join(scratch, 'input-'));
  const [input, output] = [join(folder, 'input.txt'), join(folder, 'counts.tsv')];
  for (let copy = 0; copy < copies; copy++) appendFileSync(input, readFileSync(text));

  const job = { topology: 'file-words', workers: 2, args: { input, output } };
  const figures = await natstorm.run(job, async ({ client, name, workerPids }) => {
    const start = now();
    let peakMb = 0;
    const timer = setInterval(() => (peakMb = Math.max(peakMb, ...workerPids.map(peakResidentMb))), 50);
    await client.wait(name).finally(() => clearInterval(timer));
    return { ms: now() - start, peakMb };
  });

  const lines = linesOf(text);
  const rows = linesOf(output)
    .filter(Boolean)
    .map((line) => line.split('\t'));
  checkCounts(
    rows.map(([word, count]) => [word!, Number(count)]),
    countsOfRepeated(lines, copies * lines.length),
  );
  rmSync(folder, { recursive: true });
  return figures;
}

export const growthInput: Row = {
  name: 'growth-input',
  once: true,
  lines: [
    { work: 'Word count of a file, to its end', figure: 'ms', unit: 'ms' },
    { work: '… peak memory of a worker', figure: 'peakMb', unit: 'MB' },
    { work: '… time for ten times the input', figure: 'timeGrowth', unit: '×', target: { atMost: 10 } },
    // A tenth is allowed for when the collector happens to run.
    { work: '… memory for ten times the input', figure: 'memoryGrowth', unit: '×', target: { atMost: 1.1 } },
  ],
  async measure(trial) {
    // Enough that even the shorter run lasts until the heap has reached its working size.
    const copies = Math.ceil(trial.seconds * 3);
    const [small, large] = [await countFile(trial, copies), await countFile(trial, 10 * copies)];
    return { ...small, copies, timeGrowth: large.ms / small.ms, memoryGrowth: large.peakMb / small.peakMb };
  },
};
