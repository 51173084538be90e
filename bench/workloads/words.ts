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
  const job = { topology: 'words', workers: 2, args: { ...args, folder: probe.folder, text: trial.text } };
  return trial.system.run(job, async (running) => {
    const warmUpSeconds = await warmUp(running, probe, 'count', trial.seconds);
    const window = await measureWindow(running, probe, 'count', seconds);
    const workers = probe.pids('count');
    if (workers.length !== 2) throw new Error(`words were counted in ${workers.length} processes, and not 2`);
    const workerPeakMb = Math.max(...workers.map(peakResidentMb));

    const expected = countsOfRepeated(linesOf(trial.text), await probe.stopSpout('lines'));
    const totals = await probe.totals('count', sum([...expected.values()]));
    checkCounts(
      totals.flatMap(({ words }) => Object.entries(words!)),
      expected,
    );
    return { ...window, workerPeakMb, warmUpSeconds };
  });
}
