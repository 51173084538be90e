import { Option, type Command } from 'commander';
import { MAX_WORKERS } from '../../api/limits.js';
import type { TopologyFile } from '../../client/submit-request.js';
import { MAX_PAYLOAD_BYTES } from '../../transport/transport.js';
import { pairs, wholeNumber } from '../options.js';
import { print } from '../terminal.js';
import { withClient } from '../with-client.js';

interface FileFlags {
  readonly arg?: Record<string, string>;
  readonly external?: string[];
  readonly name?: string;
  readonly workers?: number;
}

interface SubmitFlags extends FileFlags {
  readonly wait?: boolean;
  readonly printRequest?: boolean;
}

export function addSubmitCommands(program: Command): void {
  withFileOptions(program.command('run <file>'))
    .description('run a topology in this process, with no server')
    .action(async (file: string, flags: FileFlags) => {
      const { runHere } = await import('../run.js');
      await runHere(topologyFile(file, flags));
    });

  withFileOptions(program.command('submit <file>'))
    .description('bundle a topology, and start it on the cluster')
    .option('--name <name>', 'in place of the name in the file')
    .option('--workers <n>', 'in place of the number in the file', wholeNumber(1, MAX_WORKERS))
    .option('--wait', 'wait until it has completed')
    .addOption(
      new Option('--print-request', 'print the JSON request for Nimbus, and send nothing').conflicts('wait'),
    )
    .action((file: string, flags: SubmitFlags, command: Command) =>
      flags.printRequest ? printRequest(topologyFile(file, flags)) : submit(file, flags, command),
    );
}

function withFileOptions(command: Command): Command {
  return command
    .option('--arg <name=value>', "one of the topology's args (repeatable)", pairs(String))
    .option(
      '--external <package>',
      'leave out of the bundle a package that the hosts have installed (repeatable)',
      (name: string, earlier: string[] = []) => [...earlier, name],
    );
}

function topologyFile(file: string, { arg, external, name, workers }: FileFlags): TopologyFile {
  return { file, args: arg, external, name, workers };
}

async function submit(file: string, flags: SubmitFlags, command: Command): Promise<void> {
  const { bundleFile } = await import('../../client/submit-request.js');
  const { awaitCompletion } = await import('../completion.js');
  const { guaranteeLine, standingLines } = await import('../display.js');
  const { progressOf } = await import('../progress.js');
  const bundle = await bundleFile(topologyFile(file, flags));
  await withClient(command, async (client) => {
    const report = await client.submitBundle({ ...bundle, onProgress: progressOf(bundle.name) });
    await print([...standingLines(report), guaranteeLine(report)]);
    if (flags.wait) await awaitCompletion(client, report.name);
  });
}

async function printRequest(source: TopologyFile): Promise<void> {
  const { bundleFile, submitRequest } = await import('../../client/submit-request.js');
  const { systemRandom } = await import('../../platform/random.js');
  const bundle = await bundleFile(source);
  const request = JSON.stringify({
    ...submitRequest(systemRandom().id(), bundle),
    bundle: Buffer.from(bundle.bytes).toString('base64'),
  });
  const size = Buffer.byteLength(request);
  if (size >= MAX_PAYLOAD_BYTES) {
    throw new Error(
      `the request would be ${size} bytes, and one message holds ${MAX_PAYLOAD_BYTES}: submit it without --print-request, through the object store`,
    );
  }
  await print(request);
}
