import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { messageWithRemedy, stackOf, userLocation } from '../platform/errors.js';
import { messageOf } from '../values/errors.js';
import { addBuildCommand } from './commands/build.js';
import { addControlCommands } from './commands/control.js';
import { addDaemonCommands } from './commands/daemons.js';
import { addDeadLetterCommands } from './commands/dead-letters.js';
import { addInitCommand } from './commands/init.js';
import { addReadingCommands } from './commands/reading.js';
import { addServeCommand } from './commands/serve.js';
import { addSubmitCommands } from './commands/submit.js';
import { addVerifyCommand } from './commands/verify.js';
import { addWatchingCommands } from './commands/watching.js';
import { addAccessOptions, addStateOptions } from './options.js';
import { complain, exit, watchOutput } from './terminal.js';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };

const program = new Command('natstorm')
  .description("Apache Storm's stream processing, for TypeScript, on NATS")
  .version(version)
  .option('--nats <urls>', 'NATS servers, separated by commas (default: NATS_URL, or nats://127.0.0.1:4222)')
  .option('--cluster <name>', 'which of the clusters that share those servers', 'default')
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, '').trim()) })
  .exitOverride();
addAccessOptions(program);
addInitCommand(program);
addBuildCommand(program);
addSubmitCommands(program);
addServeCommand(program);
addVerifyCommand(program);
addDaemonCommands(program);
addReadingCommands(program);
addWatchingCommands(program);
addControlCommands(program);
addDeadLetterCommands(program);
addStateOptions(program);

watchOutput();
// Under `run`, this is where a throw from a timer or a forgotten promise of the user's arrives.
process.on('uncaughtException', (error) => {
  const location = userLocation(stackOf(error));
  complain(`uncaught error: ${messageWithRemedy(error)}${location ? ` (${location})` : ''}`);
  void exit(1);
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) await exit(error.exitCode);
  complain(messageOf(error));
  await exit(1);
}
await exit();
