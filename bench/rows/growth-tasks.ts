import type { Row } from '../row.js';
import { wordsFlatOut } from '../workloads/words.js';

/** Half of each number split and half count, so that the links between them grow with its square. */
const SHAPES = [
  { tasks: 8, executors: 4 },
  { tasks: 64, executors: 4 },
  { tasks: 512, executors: 4 },
  { tasks: 8, executors: 8 },
  { tasks: 64, executors: 64 },
  { tasks: 512, executors: 512 },
].map((shape) => ({ ...shape, figure: `${shape.tasks}on${shape.executors}` }));

export const growthTasks: Row = {
  name: 'growth-tasks',
  once: true,
  lines: SHAPES.map(({ tasks, executors, figure }) => ({
    work: `Word count, ${tasks} tasks on ${executors} executors`,
    figure,
    unit: '/s',
  })),
  async measure(trial) {
    const figures: Record<string, number> = {};
    for (const { tasks, executors, figure } of SHAPES) {
      const args = { tasks: String(tasks / 2), executors: String(executors / 2) };
      figures[figure] = (await wordsFlatOut(trial, trial.seconds / 2, args)).rate;
    }
    return figures;
  },
};
