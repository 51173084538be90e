import { Probe } from '../measure/probe.js';
import { PAYLOADS, type Totals } from '../measure/protocol.js';
import { measureWindow, warmUp, type Window } from '../measure/steady-window.js';
import type { Trial } from '../row.js';
import type { Job } from '../systems/system.js';

/** Runs numbers → relay → sink as fast as it goes. */
export function numbersFlatOut(
  trial: Trial,
  { workers, args }: Omit<Job, 'topology'>,
  checkPlacement: (probe: Probe) => void = () => {},
): Promise<Window & { warmUpSeconds: number }> {
  const probe = new Probe(trial.scratch);
  return trial.system.run(numbersJob(probe, workers, args), async (running) => {
    const warmUpSeconds = await warmUp(running, probe, 'sink', trial.seconds);
    const window = await measureWindow(running, probe, 'sink', trial.seconds);
    checkPlacement(probe);
    await auditNumbers(probe);
    return { ...window, warmUpSeconds };
  });
}

export function numbersJob(probe: Probe, workers: number, args: Job['args'] = {}): Job {
  return { topology: 'numbers', workers, args: { ...args, folder: probe.folder } };
}

export function checkEveryHopIsRemote(probe: Probe): void {
  const relays = probe.pids('relay');
  const ends = [...probe.pids('numbers'), ...probe.pids('sink')];
  if (relays.length !== 1 || ends.includes(relays[0]!)) {
    throw new Error(`the relay must have a worker apart: it ran in ${relays}, and spout and sink in ${ends}`);
  }
}

/** Stops the spout, and checks the count and the sum of what reached the sink. */
export async function auditNumbers(probe: Probe): Promise<Totals> {
  const emitted = await probe.stopSpout('numbers');
  const totals = (await probe.totals('sink', emitted))[0]!;
  let expected = 0;
  for (let n = 0; n < emitted; n++) expected = (expected + n + (n % PAYLOADS)) | 0;
  if (totals.sum !== expected) throw new Error(`the sink's sum is ${totals.sum}, and not ${expected}`);
  return totals;
}
