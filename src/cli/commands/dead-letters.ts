import { Option, type Command } from 'commander';
import { toJson } from '../../values/json.js';
import type { Client } from '../../client/client.js';
import { counted } from '../../values/quantities.js';
import { describeReplayFailure } from '../../client/outcomes.js';
import { isGap, type StuckTuple } from '../../client/stuck-tuple.js';
import { jsonLines } from '../json.js';
import { jsonOption, type JsonFlag, type StateFlag } from '../options.js';
import { stopRequests } from '../signals.js';
import { notify, outputClosed, print } from '../terminal.js';
import { withClient } from '../with-client.js';

interface LetterFlags extends JsonFlag, StateFlag {
  readonly replay?: boolean;
  readonly purge?: boolean;
}

export function addDeadLetterCommands(program: Command): void {
  program
    .command('skip <name> <component> [ids...]')
    .description(
      'give up on what a component is stuck on: the ids that status shows, or all that it shows now',
    )
    .action((name: string, component: string, ids: string[], flags: StateFlag, command: Command) =>
      withClient(command, (client) => skip(client, name, component, ids, flags)),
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

async function skip(
  client: Client,
  name: string,
  component: string,
  ids: string[],
  { state }: StateFlag,
): Promise<void> {
  const hint = await hintsFor(name, state);
  const skipped: StuckTuple[] = [];
  await client.skip(name, component, {
    ids: ids.length > 0 ? ids : undefined,
    onSkipped: (stuck) => skipped.push(stuck),
  });
  const tuples = skipped.filter((stuck) => !isGap(stuck));
  await print([
    ...skipped.filter(isGap).map(({ tuple }) => `${component} goes on past ${tuple}`),
    ...(tuples[0] ? [`skipped ${counted(tuples.length, 'tuple')}: see ${hint('dead-letters')}`] : []),
    ...tuples.map(({ id, tuple }) => `  ${id}  ${tuple}`),
  ]);
  const missed = ids.filter((id) => !skipped.some((stuck) => stuck.id === id));
  if (missed.length > 0) {
    throw new Error(
      `${component} is not stuck on ${missed.join(', ')}, which may have passed: ${hint('status')} shows what is stuck now`,
    );
  }
  if (skipped.length > 0) return;
  const remedy = state ? 'run it again' : `run "natstorm update ${name} FILE"`;
  await print(
    `${component} is not stuck on any tuple: if ${hint('errors')} shows it failing all the same, ${remedy} with corrected code`,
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

async function replay(client: Client, name: string, { json, state }: LetterFlags): Promise<void> {
  const hint = await hintsFor(name, state);
  const { progressOf } = await import('../progress.js');
  const stopping = new AbortController();
  const { first, second } = stopRequests();
  void first.then(() => {
    notify(
      'finishing the letters that were sent: Ctrl-C again exits at once, and a later replay repeats them',
    );
    stopping.abort();
  });
  void second.then(() => process.exit(1));

  const result = await client.deadLetters.replay(name, {
    stop: stopping.signal,
    onProgress: progressOf(name),
  });
  const { replayed, stayed } = result;
  const reasons = stayed.map(({ id, component, reason }) => `${id}  ${component}  stayed: ${reason}`);
  await print(json ? jsonLines(result) : [`replayed ${counted(replayed, 'dead letter')}`, ...reasons]);
  const failure = describeReplayFailure(result) ?? (stopping.signal.aborted && 'the replay was interrupted');
  if (failure) throw new Error(`${failure}; see ${hint('dead-letters')}`);
}

async function purge(client: Client, name: string, { json }: JsonFlag): Promise<void> {
  const purged = await client.deadLetters.purge(name);
  await print(json ? jsonLines({ purged }) : `purged ${counted(purged, 'dead letter')}`);
}

/** Quotes another command about this topology. */
async function hintsFor(name: string, stateFolder: string | undefined): Promise<(command: string) => string> {
  const { commandOn } = await import('../../cluster/stores/topology-record.js');
  return (command) => `"${commandOn(command, { name, stateFolder })}"`;
}
