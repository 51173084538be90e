import type { Row, Trial } from '../row.js';
import { numbersFlatOut } from '../workloads/numbers.js';

/** About a fifth of a millisecond of arithmetic for each tuple. */
const ROUNDS = 150_000;

async function rateOn(trial: Trial, workers: number, relays: number): Promise<number> {
  const args = { rounds: String(ROUNDS), relays: String(relays), thread: String(relays > workers) };
  const { rate } = await numbersFlatOut(trial, { workers, args }, (probe) => {
    const [threads, processes] = [probe.meters('relay').length, probe.pids('relay').length];
    if (threads !== relays || processes !== workers) {
      throw new Error(
        `the bolt ran on ${threads} threads of ${processes} workers, not ${relays} of ${workers}`,
      );
    }
  });
  return rate;
}

export const cpuBound: Row = {
  name: 'cpu-bound',
  lines: [
    { work: 'A CPU-bound bolt on 1 worker', figure: 'rate', unit: '/s' },
    { work: '… on 2 workers', figure: 'workersGain', unit: '×', target: { atLeast: 1.7 } },
    { work: '… on 2 threads of 1 worker', figure: 'threadsGain', unit: '×', target: { atLeast: 1.7 } },
  ],
  async measure(trial) {
    const rate = await rateOn(trial, 1, 1);
    return {
      rate,
      workersGain: (await rateOn(trial, 2, 2)) / rate,
      threadsGain: (await rateOn(trial, 1, 2)) / rate,
    };
  },
};
