import { setTimeout as sleep } from 'node:timers/promises';
import { coresUsed } from '../measure/steady-window.js';
import type { Row } from '../row.js';
import { Natstorm } from '../systems/natstorm.js';

const WORKERS = 2;

export const idle: Row = {
  name: 'idle',
  lines: [
    { work: 'An idle topology, of a core per worker', figure: 'perWorker', unit: '%', target: { atMost: 2 } },
    { work: '… all processes together', figure: 'all', unit: '%' },
  ],
  measure({ scratch, seconds }) {
    const job = { topology: 'idle', workers: WORKERS, args: { executors: String(WORKERS) } };
    return new Natstorm(scratch).run(job, async ({ workerPids, pids }) => {
      await sleep(1000);
      const [workers, all] = await Promise.all([coresUsed(workerPids, seconds), coresUsed(pids(), seconds)]);
      return { perWorker: (100 * workers) / WORKERS, all: 100 * all };
    });
  },
};
