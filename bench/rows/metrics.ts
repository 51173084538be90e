import { Probe } from '../measure/probe.js';
import { sum } from '../measure/statistics.js';
import { ratesTurnAbout } from '../measure/turn-about.js';
import type { Row, Trial } from '../row.js';
import { natstorm, type RunningOnNatstorm } from '../systems/natstorm.js';
import type { Job } from '../systems/system.js';
import { buildUncounted } from '../systems/uncounted.js';
import { auditNumbers, numbersJob } from '../workloads/numbers.js';
import { auditWords, wordsJob } from '../workloads/words.js';

interface Work {
  readonly sink: string;
  job(probe: Probe): Job;
  audit(probe: Probe): Promise<unknown>;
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

function ofUncounted({ scratch, seconds }: Trial, bin: string, work: Work): Promise<number> {
  const probes = [new Probe(scratch), new Probe(scratch)] as const;
  const compare = async (counted: RunningOnNatstorm, uncounted: RunningOnNatstorm): Promise<number> => {
    const meanwhile = (): Promise<unknown> => counted.client.totals(counted.name);
    const [rate, uncountedRate] = await ratesTurnAbout(
      [
        { running: counted, probe: probes[0], meanwhile },
        { running: uncounted, probe: probes[1] },
      ],
      work.sink,
      seconds,
    );
    await Promise.all([checkCounting(counted, true), checkCounting(uncounted, false)]);
    await Promise.all(probes.map((probe) => work.audit(probe)));
    return (100 * rate) / uncountedRate;
  };
  return natstorm.run(work.job(probes[0]), (counted) =>
    natstorm.run(work.job(probes[1]), (uncounted) => compare(counted, uncounted), bin),
  );
}

async function checkCounting(running: RunningOnNatstorm, counts: boolean): Promise<void> {
  const { workers } = await running.client.totals(running.name);
  const tasks = workers.flatMap((worker) => worker.tasks);
  const counted = sum(tasks.map(({ executed, emitted, latencyMs }) => executed + emitted + latencyMs.count));
  if (counted > 0 !== counts)
    throw new Error(`the build ${counts ? 'with' : 'without'} metrics counted ${counted}`);
}
