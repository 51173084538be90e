// npm run simulate -- [--seeds N] [--from S] [--seed S]
import { Command, InvalidArgumentError } from 'commander';
import { describeFailure, simulate } from './simulation.js';

function whole(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

const options = new Command('npm run simulate --')
  .description('Runs a whole cluster through the faults that each seed chooses, and checks its guarantees.')
  .option('--seeds <count>', 'how many seeds to run', whole, 200)
  .option('--from <seed>', 'the first of them', whole, 1)
  .option('--seed <seed>', 'run this one alone, and print its trace', whole)
  .parse()
  .opts();

const alone = options.seed !== undefined;
const [from, seeds] = alone ? [options.seed, 1] : [options.from, options.seeds];
const startedAt = performance.now();
const seconds = () => ((performance.now() - startedAt) / 1000).toFixed(1);
let failures = 0;
for (let done = 1; done <= seeds; done++) {
  const seed = from + done - 1;
  const trace = await simulate(seed, alone ? console.log : undefined);
  if (alone) console.log(`trace ${trace.hash}`);
  if (trace.violation) {
    failures++;
    console.log(describeFailure(seed, trace));
  }
  if (done % 1000 === 0 || done === seeds)
    console.log(`${done} of ${seeds} seeds run in ${seconds()} s: ${failures} failed`);
}
process.exitCode = failures > 0 ? 1 : 0;
