import { setTimeout as sleep } from 'node:timers/promises';
import { Probe } from '../measure/probe.js';
import { now } from '../measure/protocol.js';
import { sum } from '../measure/statistics.js';
import { warmUp } from '../measure/steady-window.js';
import type { Row } from '../row.js';
import { natstorm } from '../systems/natstorm.js';
import { auditNumbers, numbersJob } from '../workloads/numbers.js';

const STRETCH_MS = 500;

/** Counting cannot be turned off. This is the cost of reading, in stretches that alternate with unread ones. */
export const metrics: Row = {
  name: 'metrics',
  lines: [
    {
      work: 'Pass-through with its metrics read twice a second, against unread',
      figure: 'ofUnread',
      unit: '%',
      target: { atLeast: 97 },
    },
  ],
  measure({ scratch, seconds }) {
    const probe = new Probe(scratch);
    return natstorm.run(numbersJob(probe, 2), async (running) => {
      await warmUp(running, probe, 'sink', seconds);
      const stretches: [from: number, to: number][] = [];
      for (let index = 0; index < 2 * Math.ceil(seconds * 2); index++) {
        const from = now();
        await Promise.all([sleep(STRETCH_MS), index % 2 === 1 && running.client.totals(running.name)]);
        stretches.push([from, now()]);
      }
      const rates = await Promise.all(stretches.map(([from, to]) => probe.rate('sink', from, to)));
      await auditNumbers(probe);
      const total = (parity: number): number => sum(rates.filter((_, index) => index % 2 === parity));
      return { ofUnread: (100 * total(1)) / total(0) };
    });
  },
};
