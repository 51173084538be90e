import type { Command } from 'commander';
import { MAX_TASKS, MAX_WORKERS } from '../../api/limits.js';
import type { Client, KillOptions, RebalanceOptions } from '../../client/client.js';
import type { TopologyReport } from '../../client/topology-report.js';
import { drainLimitOption, pairs, wholeNumber } from '../options.js';
import { print } from '../terminal.js';
import { withClient } from '../with-client.js';

type Control = (client: Client, name: string, options: RebalanceOptions) => Promise<TopologyReport>;

export function addControlCommands(program: Command): void {
  program
    .command('activate <name>')
    .description("start a topology's spouts again")
    .action(carryOut((client, name, options) => client.activate(name, options)));

  program
    .command('deactivate <name>')
    .description("pause a topology's spouts, and drain it")
    .addOption(drainLimitOption())
    .action(carryOut((client, name, options) => client.deactivate(name, options)));

  program
    .command('rebalance <name>')
    .description("drain a topology, and spread it over today's hosts")
    .option('--workers <n>', 'the new number of workers', wholeNumber(1, MAX_WORKERS))
    .option(
      '--parallelism <component=n>',
      "a component's new number of executors (repeatable)",
      pairs(wholeNumber(1, MAX_TASKS)),
    )
    .addOption(drainLimitOption())
    .action(carryOut((client, name, options) => client.rebalance(name, options)));

  program
    .command('kill <name>')
    .description('drain a topology, stop its workers, and remove all but its checkpoint')
    .option('--purge', 'remove its checkpoint too')
    .addOption(drainLimitOption())
    .action((name: string, flags: KillOptions, command: Command) =>
      withClient(command, async (client) => {
        const { progressOf } = await import('../progress.js');
        const kept = await client.kill(name, { ...flags, onProgress: progressOf(name) });
        const advice = `submit it with --resume to go on, or remove it with "natstorm kill ${name} --purge"`;
        await print([`${name} is killed`, ...(kept ? [`checkpoint ${kept.number} is kept: ${advice}`] : [])]);
      }),
    );
}

function carryOut(
  control: Control,
): (name: string, flags: RebalanceOptions, command: Command) => Promise<void> {
  return (name, flags, command) =>
    withClient(command, async (client) => {
      const { progressOf } = await import('../progress.js');
      const { standingLines } = await import('../display.js');
      const report = await control(client, name, { ...flags, onProgress: progressOf(name) });
      await print(standingLines(report));
    });
}
