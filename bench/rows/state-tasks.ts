import { Probe } from '../measure/probe.js';
import { ratesTurnAbout } from '../measure/turn-about.js';
import type { Row } from '../row.js';
import { natstorm } from '../systems/natstorm.js';
import type { Job } from '../systems/system.js';
import { auditWords, wordsJob } from '../workloads/words.js';

export const stateTasks: Row = {
  name: 'state-tasks',
  lines: [
    { work: 'Word count, checkpointed, 128 tasks', figure: 'rate', unit: '/s' },
    { work: '… against 8 tasks', figure: 'ofFew', unit: '×', target: { atLeast: 0.95 } },
  ],
  measure(trial) {
    const [few, many] = [new Probe(trial.scratch), new Probe(trial.scratch)];
    const job = (probe: Probe, countTasks: string): Job =>
      wordsJob(trial, probe, { rewinds: 'true', stateful: 'true', countTasks });
    return natstorm.run(job(few, '8'), (withFew) =>
      natstorm.run(job(many, '128'), async (withMany) => {
        const sides = [
          { running: withFew, probe: few },
          { running: withMany, probe: many },
        ] as const;
        const [fewRate, rate] = await ratesTurnAbout(sides, 'count', trial.seconds);
        await Promise.all([auditWords(trial, few), auditWords(trial, many)]);
        return { rate, fewRate, ofFew: rate / fewRate };
      }),
    );
  },
};
