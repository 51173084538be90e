import { Probe } from '../measure/probe.js';
import { peakResidentMb } from '../measure/processes.js';
import { sum } from '../measure/statistics.js';
import { measureWindow, warmUp, type Window } from '../measure/steady-window.js';
import type { Trial } from '../row.js';
import type { Job } from '../systems/system.js';
import { checkCounts, countsOfRepeated, linesOf } from './plain-loop.js';

/** Counts words on 2 workers as fast as it goes, and checks every count. */
export function wordsFlatOut(
  trial: Trial,
  seconds: number,
  args: Job['args'] = {},
): Promise<Window & { workerPeakMb: number; warmUpSeconds: number }> {
  const probe = new Probe(trial.scratch);
  return trial.system.run(wordsJob(trial, probe, args), async (running) => {
    const warmUpSeconds = await warmUp(running, probe, 'count', trial.seconds);
    const window = await measureWindow(running, probe, 'count', seconds);
    const workers = probe.pids('count');
    if (workers.length !== 2) throw new Error(`words were counted in ${workers.length} processes, and not 2`);
    const workerPeakMb = Math.max(...workers.map(peakResidentMb));
    await auditWords(trial, probe);
    return { ...window, workerPeakMb, warmUpSeconds };
  });
}

export function wordsJob({ text }: Trial, probe: Probe, args: Job['args'] = {}): Job {
  return { topology: 'words', workers: 2, args: { ...args, folder: probe.folder, text } };
}

/** Stops the spout, and checks each word's count against a plain loop's. */
export async function auditWords({ text }: Trial, probe: Probe): Promise<void> {
  const expected = countsOfRepeated(linesOf(text), await probe.stopSpout('lines'));
  const totals = await probe.totals('count', sum([...expected.values()]));
  checkCounts(
    totals.flatMap(({ words }) => Object.entries(words!)),
    expected,
  );
}
