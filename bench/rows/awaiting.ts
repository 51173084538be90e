import type { Row } from '../row.js';
import { numbersFlatOut } from '../workloads/numbers.js';

const [WAIT_MS, CONCURRENCY] = [10, 256];
const LIMIT = (CONCURRENCY * 1000) / WAIT_MS;

export const awaiting: Row = {
  name: 'await',
  lines: [
    { work: `A bolt that awaits ${WAIT_MS} ms, concurrency ${CONCURRENCY}`, figure: 'rate', unit: '/s' },
    { work: '… of the arithmetic limit', figure: 'ofLimit', unit: '%', target: { atLeast: 90 } },
  ],
  async measure(trial) {
    const args = { waitMs: String(WAIT_MS), concurrency: String(CONCURRENCY) };
    const figures = await numbersFlatOut({ ...trial, seconds: trial.seconds / 2 }, { workers: 1, args });
    return { ...figures, ofLimit: (100 * figures.rate) / LIMIT };
  },
};
