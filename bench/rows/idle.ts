import { setTimeout as sleep } from 'node:timers/promises';
import { coresUsed } from '../measure/steady-window.js';
import type { Row } from '../row.js';
import { natstorm } from '../systems/natstorm.js';

const WORKERS = 2;

export const idle: Row = {
  name: 'idle',
  lines: [
    { work: 'An idle topology, of a core per worker', figure: 'perWorker', unit: '%', target: { atMost: 2 } },
    { work: '… all processes together', figure: 'all', unit: '%' },
  ],
  measure({ seconds }) {
    const job = { topology: 'idle', workers: WORKERS, args: { executors: String(WORKERS) } };
    return natstorm.run(job, async ({ workerPids, pids }) => {
      await sleep(2000);
      const [workers, all] = await Promise.all([coresUsed(workerPids, seconds), coresUsed(pids(), seconds)]);
      return { perWorker: (100 * workers) / WORKERS, all: 100 * all };
    });
  },
};
