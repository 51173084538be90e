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
    { work: '… with open windows, per worker', figure: 'withWindows', unit: '%', target: { atMost: 2 } },
  ],
  async measure({ seconds }) {
    const [plain, windowed] = [await cpuOf('idle', seconds), await cpuOf('idle-windows', seconds)];
    return { ...plain, withWindows: windowed.perWorker };
  },
};

function cpuOf(topology: string, seconds: number): Promise<{ perWorker: number; all: number }> {
  const job = { topology, workers: WORKERS, args: { executors: String(WORKERS) } };
  return natstorm.run(job, async ({ workerPids, pids }) => {
    await sleep(2000);
    const [workers, all] = await Promise.all([coresUsed(workerPids, seconds), coresUsed(pids(), seconds)]);
    return { perWorker: (100 * workers) / WORKERS, all: 100 * all };
  });
}
