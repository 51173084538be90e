import { Option, type Command } from 'commander';
import { toJson } from '../../api/json.js';
import type { Client } from '../../client/client.js';
import { counted } from '../../client/metrics/quantities.js';
import { jsonLines } from '../json.js';
import { jsonOption, type JsonFlag } from '../options.js';
import { outputClosed, print } from '../terminal.js';
import { withClient } from '../with-client.js';

interface LetterFlags extends JsonFlag {
  readonly replay?: boolean;
  readonly purge?: boolean;
}

export function addDeadLetterCommands(program: Command): void {
  program
    .command('skip <name> <component>')
    .description('make dead letters of the tuples that a bolt is stuck on')
    .action((name: string, component: string, _flags: unknown, command: Command) =>
      withClient(command, async (client) => {
        const skipped = await client.skip(name, component);
        await print(
          skipped === 0
            ? `${component} is not stuck on any tuple: if "natstorm errors ${name}" shows it failing all the same, run "natstorm update ${name} FILE" with corrected code`
            : `skipped ${counted(skipped, 'tuple')}: see "natstorm dead-letters ${name}"`,
        );
      }),
    );

  program
    .command('dead-letters <name>')
    .description('list the tuples that a topology gave up on')
    .addOption(new Option('--replay', 'give each to its bolt again').conflicts('purge'))
    .option('--purge', 'remove them all')
    .addOption(jsonOption())
    .action((name: string, flags: LetterFlags, command: Command) =>
      withClient(command, (client) => {
        if (flags.replay) return replay(client, name, flags);
        if (flags.purge) return purge(client, name, flags);
        return flags.json ? listAsJson(client, name) : list(client, name);
      }),
    );
}

async function list(client: Client, name: string): Promise<void> {
  const { letterLine } = await import('../display.js');
  let none = true;
  for await (const letter of client.deadLetters.read(name)) {
    if (outputClosed.aborted) return;
    none = false;
    await print(letterLine(letter));
  }
  if (none) await print(`${name} has no dead letters`);
}

/** One array, written a letter at a time: the whole store may not fit in a string. */
async function listAsJson(client: Client, name: string): Promise<void> {
  let previous: string | undefined;
  for await (const { format: _format, ...letter } of client.deadLetters.read(name)) {
    if (outputClosed.aborted) return;
    await print(previous === undefined ? '[' : `  ${previous},`);
    previous = toJson(letter);
  }
  await print(previous === undefined ? '[]' : [`  ${previous}`, ']']);
}

async function replay(client: Client, name: string, { json }: JsonFlag): Promise<void> {
  const { progressOf } = await import('../progress.js');
  const result = await client.deadLetters.replay(name, { onProgress: progressOf(name) });
  const { replayed, stayed } = result;
  const reasons = stayed.map(({ id, component, reason }) => `${id}  ${component}  stayed: ${reason}`);
  await print(json ? jsonLines(result) : [`replayed ${counted(replayed, 'dead letter')}`, ...reasons]);
  if (stayed[0]) {
    throw new Error(`${counted(stayed.length, 'dead letter')} could not be replayed: ${stayed[0].reason}`);
  }
}

async function purge(client: Client, name: string, { json }: JsonFlag): Promise<void> {
  const purged = await client.deadLetters.purge(name);
  await print(json ? jsonLines({ purged }) : `purged ${counted(purged, 'dead letter')}`);
}
