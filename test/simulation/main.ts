// npm run simulate -- [--seeds N] [--from S] [--seed S]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { describeFailure, simulate } from './simulation.js';

function whole(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

/** Resolves to whether the seed passed. */
async function replay(seed: number): Promise<boolean> {
  const trace = await simulate(seed, { print: console.log });
  console.log(trace.violation ? describeFailure(seed, trace) : `seed ${seed} passed`);
  console.log(`trace ${trace.hash}`);
  return !trace.violation;
}

/** Deals the seeds to a process for each core. Resolves to whether all passed. */
async function runMany(from: number, seeds: number): Promise<boolean> {
  const startedAt = performance.now();
  let [next, done, failed] = [from, 0, 0];
  async function keepBusy() {
    const execArgv = [...process.execArgv, '--max-semi-space-size=64'];
    const runner = fork(new URL('./runner.ts', import.meta.url), { execArgv });
    while (next < from + seeds) {
      const seed = next++;
      runner.removeAllListeners('exit').once('exit', (code, signal) => {
        throw new Error(`the process that ran seed ${seed} died (${signal ?? code})`);
      });
      runner.send(seed);
      const [failure] = await once(runner, 'message');
      if (failure) console.log(failure);
      if (failure) failed++;
      const seconds = Math.round((performance.now() - startedAt) / 1000);
      if (++done % 1000 === 0 || done === seeds)
        console.log(`${done} of ${seeds} seeds run in ${seconds} s: ${failed} failed`);
    }
    runner.removeAllListeners('exit').disconnect();
  }
  await Promise.all(Array.from({ length: Math.min(seeds, availableParallelism()) }, keepBusy));
  return failed === 0;
}

const { seed, from, seeds } = new Command('npm run simulate --')
  .description('Runs a whole cluster through the faults that each seed chooses, and checks its guarantees.')
  .option('--seeds <count>', 'how many seeds to run', whole, 200)
  .option('--from <seed>', 'the first of them', whole, 1)
  .option('--seed <seed>', 'run this one alone, and print its trace', whole)
  .parse()
  .opts();

process.exitCode = (await (seed === undefined ? runMany(from, seeds) : replay(seed))) ? 0 : 1;
