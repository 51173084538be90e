import { now } from '../measure/protocol.js';
import { until } from '../measure/until.js';
import type { Row } from '../row.js';
import { fileOf, type RunningOnNatstorm } from '../systems/natstorm.js';
import { withKeys } from '../workloads/keys.js';

/** The longest gap in the output of a checkpointed topology with a small state, across a change. */
function pauseIn(name: string, work: string, change: (running: RunningOnNatstorm) => Promise<unknown>): Row {
  return {
    name,
    lines: [{ work, figure: 'pauseMs', unit: 'ms', target: { atMost: 2000 } }],
    measure({ scratch }) {
      return withKeys(scratch, { keys: 1000, tasks: 8, rate: 5000 }, async (running, probe) => {
        // Moments at which some task is known to have had a tuple. The samples give one every 50 ms.
        const moments = (): number[] =>
          probe
            .meters('tally')
            .flatMap(({ samples }) => samples.flatMap(({ first, newest }) => [first, newest]));
        const before = Math.max(...moments());
        await change(running);
        const done = now();
        await until(`tuples after the ${name}`, () => Math.max(...moments()) > done + 500);
        if (probe.pids('tally').length < 2) throw new Error(`the ${name} moved no task to another process`);
        const since = moments()
          .filter((at) => at >= before)
          .sort((a, b) => a - b);
        return { pauseMs: Math.max(...since.slice(1).map((at, index) => at - since[index]!)) };
      });
    },
  };
}

export const rebalance = pauseIn(
  'rebalance',
  'Pause in a rebalance from 2 workers to 3',
  ({ client, name }) => client.rebalance(name, { workers: 3, parallelism: { tally: 2 } }),
);

export const update = pauseIn('update', 'Pause in an update', ({ client, name }) =>
  client.update(name, { file: fileOf('keys'), args: { release: 'next' } }),
);
