import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import type { Fault } from './fault.js';
import { FAULTS } from './faults/index.js';

export interface ChaosOptions {
  seed: number;
  minutes: number;
  only?: Fault[];
  each?: boolean;
  list?: boolean;
}

export function readOptions(): ChaosOptions {
  return new Command('npm run chaos --')
    .description('Hurts a cluster of real processes, and audits a numbered stream at its sink.')
    .addOption(
      new Option('--seed <S>', 'chooses the faults and their victims')
        .argParser(number)
        .default(randomInt(1_000_000), 'a random one'),
    )
    .option('--minutes <M>', 'start no further fault after this long', number, 10)
    .option('--only <FAULT,...>', 'leave the other faults out', faults)
    .addOption(new Option('--each', 'run every fault once, in place of a mix').conflicts('minutes'))
    .option('--list', 'name the faults')
    .parse()
    .opts();
}

function number(text: string) {
  if (!/^\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError('Give a number.');
  return Number(text);
}

function faults(text: string) {
  return [...new Set(text.split(','))].map((name) => {
    const fault = FAULTS.find((fault) => fault.name === name);
    if (!fault) throw new InvalidArgumentError(`No fault is named "${name}": see --list.`);
    return fault;
  });
}
