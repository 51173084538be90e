import { batchSink, fatal, type Bolt, type SinkBatch, type SinkId, type Task } from '../../api/index.js';
import { Semaphore, TopologyError } from '../../toolkit.js';
import { isInCodeFolder } from './code-folders.js';
import { OutputFile, START_BYTES } from './output-file.js';
import type { OutputFormat } from './output-format.js';
import { checkRoll, RollingFile, type Roll } from './rolling-file.js';
import { checkLent, claimStandardOutput, STANDARD_STREAM, writeStandardOutput } from './standard-streams.js';

const TASK = '{task}';

export interface FileSinkOptions {
  /** Writes a series of files, each of which appears only when it is whole. The path needs "{time}" in its name. */
  readonly roll?: Roll | undefined;
}

interface Destination {
  write(batch: SinkBatch<object>): Promise<void>;
  lastCommitted(id: SinkId): Promise<number | undefined>;
  close?(): Promise<void>;
}

/** Writes tuples to a file, to a series of them, or to standard output. */
export function fileSink(
  maker: string,
  path: string,
  options: FileSinkOptions,
  format: OutputFormat,
): Bolt<object, never> {
  const limits = checkRoll(maker, path, options.roll);
  if (path === STANDARD_STREAM) return stdoutSink(format);
  if (/\.(zip|zst|bz2|xz|lz4|xlsx)$/i.test(path))
    throw new TopologyError(
      `${maker} cannot write ${JSON.stringify(path)}: it writes text, and gzip to a ".gz"`,
    );
  return batchSink<object, Destination>({
    prepare(task) {
      const file = fileOf(task, path);
      return limits ? RollingFile.open(file, format, limits, task) : OutputFile.create(file, format, task);
    },
    write: (batch, destination) => destination.write(batch),
    lastCommitted: (id, destination) => destination.lastCommitted(id),
    cleanup: (destination) => destination.close?.(),
  });
}

function fileOf(task: Task, path: string): string {
  if (task.count > 1 && !path.includes(TASK)) {
    throw fatal(
      `"${task.component}" has ${task.count} tasks, and each needs a file of its own: put ${TASK} in the path, as in "out-${TASK}.jsonl"`,
    );
  }
  const file = task.resolvePath(path.replaceAll(TASK, String(task.index)));
  if (!isInCodeFolder(file)) return file;
  throw fatal(
    `${file} is in the unpacked bundle, which is removed after the run: give the sink a relative path, or one that does not come from __dirname or import.meta`,
  );
}

/** The start of what this process wrote, and the last batch of each task. They outlast a rollback. */
const written = { start: undefined as string | undefined, batches: new Map<string, number>() };

function stdoutSink(format: OutputFormat): Bolt<object, never> {
  claimStandardOutput();
  // Batches take turns, so that only one has the header.
  const turns = new Semaphore(1);
  async function write(batch: SinkBatch<object>): Promise<void> {
    const { id } = batch;
    if (id && id.checkpoint <= (written.batches.get(id.task) ?? -1)) return;
    const text = await format.text(batch, async () => written.start, 'standard output');
    written.start ??= text.slice(0, START_BYTES) || undefined;
    if (id) written.batches.set(id.task, id.checkpoint);
    await writeStandardOutput(Buffer.from(text));
  }
  const sink = batchSink<object, void>({
    prepare: (task) => checkLent(task.component, 'output'),
    write: (batch) => turns.run(() => write(batch)),
  });
  // A reader such as a pager may take any time, and a write that timed out would be made twice.
  return Object.freeze({ ...sink, timeout: '24d' });
}
