import { setTimeout as sleep } from 'node:timers/promises';
import { Probe } from '../measure/probe.js';
import { now } from '../measure/protocol.js';
import { sum } from '../measure/statistics.js';
import { warmUp } from '../measure/steady-window.js';
import type { Row, Trial } from '../row.js';
import { natstorm, type RunningOnNatstorm } from '../systems/natstorm.js';
import type { Job } from '../systems/system.js';
import { buildUncounted } from '../systems/uncounted.js';
import { auditNumbers, numbersJob } from '../workloads/numbers.js';
import { auditWords, wordsJob } from '../workloads/words.js';

/** The dashboard reads this often. */
const STRETCH_MS = 1000;
/** A woken worker first catches up on its timers. */
const WAKING_MS = 100;

interface Work {
  readonly sink: string;
  job(probe: Probe): Job;
  audit(probe: Probe): Promise<unknown>;
}

interface Side {
  readonly running: RunningOnNatstorm;
  readonly probe: Probe;
  readonly counts: boolean;
}

export const metrics: Row = {
  name: 'metrics',
  lines: [
    {
      work: 'Word count with metrics read each second, against a build without metrics',
      figure: 'words',
      unit: '%',
      target: { atLeast: 97 },
    },
    { work: '… pass-through', figure: 'numbers', unit: '%', target: { atLeast: 97 } },
  ],
  async measure(trial) {
    const bin = buildUncounted(trial.scratch);
    const words = await ofUncounted(trial, bin, {
      sink: 'count',
      job: (probe) => wordsJob(trial, probe),
      audit: (probe) => auditWords(trial, probe),
    });
    const numbers = await ofUncounted(trial, bin, {
      sink: 'sink',
      job: (probe) => numbersJob(probe, 2),
      audit: auditNumbers,
    });
    return { words, numbers };
  },
};

/** The machine's pace drifts by more than metrics cost. So both builds run at once, and are frozen by turns. */
function ofUncounted({ scratch, seconds }: Trial, bin: string, work: Work): Promise<number> {
  const [counted, uncounted] = [new Probe(scratch), new Probe(scratch)];
  const compare = async (sides: readonly [Side, Side]): Promise<number> => {
    await Promise.all(sides.map(({ running, probe }) => warmUp(running, probe, work.sink, seconds)));
    const rates = new Map(sides.map((side): [Side, number[]] => [side, []]));
    for (let round = 0; round < seconds * 3; round++) {
      for (const [side, other] of round % 2 === 0 ? [sides, sides.toReversed()] : [sides.toReversed(), sides])
        rates.get(side!)!.push(await rateAlone(side!, other!, work.sink));
    }
    await Promise.all(sides.flatMap((side) => [checkCounting(side), work.audit(side.probe)]));
    return (100 * sum(rates.get(sides[0])!)) / sum(rates.get(sides[1])!);
  };
  return natstorm.run(work.job(counted), (first) =>
    natstorm.run(
      work.job(uncounted),
      (second) =>
        compare([
          { running: first, probe: counted, counts: true },
          { running: second, probe: uncounted, counts: false },
        ]),
      bin,
    ),
  );
}

async function rateAlone({ running, probe, counts }: Side, other: Side, sink: string): Promise<number> {
  const { workerPids } = other.running;
  for (const pid of workerPids) process.kill(pid, 'SIGSTOP');
  try {
    await sleep(WAKING_MS);
    const from = now();
    await Promise.all([sleep(STRETCH_MS), counts && running.client.totals(running.name)]);
    return await probe.rate(sink, from, now());
  } finally {
    for (const pid of workerPids) process.kill(pid, 'SIGCONT');
  }
}

async function checkCounting({ running, counts }: Side): Promise<void> {
  const { workers } = await running.client.totals(running.name);
  const tasks = workers.flatMap((worker) => worker.tasks);
  const counted = sum(tasks.map(({ executed, emitted, latencyMs }) => executed + emitted + latencyMs.count));
  if (counted > 0 !== counts)
    throw new Error(`the build ${counts ? 'with' : 'without'} metrics counted ${counted}`);
}
