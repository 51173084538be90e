import { setTimeout as sleep } from 'node:timers/promises';
import { Probe } from '../measure/probe.js';
import { BUCKETS } from '../measure/protocol.js';
import { latencyAt, sum } from '../measure/statistics.js';
import { measureWindow } from '../measure/steady-window.js';
import type { Row, Trial } from '../row.js';
import { natstorm } from '../systems/natstorm.js';
import { KEYS, WINDOW_MS } from '../topologies/chained-windows.js';

const WARM_UP_MS = 2000;
/** Long enough for the last window that is timed to have fired. */
const TAIL_MS = 1000;

function latenciesOf({ scratch, seconds }: Trial, stages: number): Promise<number[]> {
  const probe = new Probe(scratch);
  const last = `windows${stages}`;
  const job = {
    topology: 'chained-windows',
    workers: 2,
    args: { folder: probe.folder, stages: String(stages) },
  };
  return natstorm.run(job, async (running) => {
    await probe.firstTuple(last);
    await sleep(WARM_UP_MS);
    await measureWindow(running, probe, last, 2 * seconds);
    await sleep(TAIL_MS);
    const totals = await probe.report(last);
    const latencies = Array.from({ length: BUCKETS }, (_, bucket) =>
      sum(totals.map(({ latencies }) => latencies![bucket]!)),
    );
    const [fired, counted] = [sum(latencies), sum(totals.map((task) => task.sum!))];
    const due = (2 * seconds * 1000 * KEYS) / WINDOW_MS;
    if (Math.abs(fired - due) > KEYS || counted !== (fired * WINDOW_MS) / KEYS)
      throw new Error(
        `${fired} windows fired, of the ${due} that were due, and they counted ${counted} tuples`,
      );
    return latencies;
  });
}

export const windowLatency: Row = {
  name: 'window-latency',
  lines: [
    {
      work: "p99 from a window's closing tuple to its `execute`",
      figure: 'p99',
      unit: 'ms',
      target: { atMost: 50 },
    },
    { work: '… median', figure: 'p50', unit: 'ms' },
    {
      work: '… p99 through three chained windows',
      figure: 'chainedP99',
      unit: 'ms',
      target: { atMost: 100 },
    },
    { work: '… median', figure: 'chainedP50', unit: 'ms' },
  ],
  async measure(trial) {
    const [one, three] = [await latenciesOf(trial, 1), await latenciesOf(trial, 3)];
    return {
      p50: latencyAt(one, 0.5),
      p99: latencyAt(one, 0.99),
      chainedP50: latencyAt(three, 0.5),
      chainedP99: latencyAt(three, 0.99),
    };
  },
};
