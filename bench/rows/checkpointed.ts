import type { Row } from '../row.js';
import { wordsFlatOut } from '../workloads/words.js';

export const checkpointed: Row = {
  name: 'checkpointed',
  lines: [
    { work: 'Word count, checkpointed, 2 workers', figure: 'rate', unit: '/s' },
    { work: '… against acked, with the same spout', figure: 'ofAcked', unit: '×', target: { atLeast: 1 } },
  ],
  async measure(trial) {
    const acked = await wordsFlatOut(trial, trial.seconds, { rewinds: 'true' });
    const figures = await wordsFlatOut(trial, trial.seconds, { rewinds: 'true', stateful: 'true' });
    return { ...figures, ackedRate: acked.rate, ofAcked: figures.rate / acked.rate };
  },
};
