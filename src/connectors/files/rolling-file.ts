/**
 * A series of files. Batches go to one hidden file, as to any output, and that is renamed into place between two
 * batches. So a file appears whole, and a crash at any point leaves each line either in it or still hidden.
 */
import { existsSync } from 'node:fs';
import { rename, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Duration, SinkBatch, SinkId, Size, Task } from '../../api/index.js';
import { parseDuration, parseSize, Semaphore, TopologyError } from '../../toolkit.js';
import { notesFolderOf, syncFolder } from './batch-notes.js';
import { isMissing } from './input-file.js';
import { OutputFile } from './output-file.js';
import type { OutputFormat } from './output-format.js';

const TIME = '{time}';
const LONGEST_CHECK_MS = 1000;

export interface Roll {
  /** Ends a file when the clock passes a multiple of this: "1h" is on each hour, and "1d" at midnight UTC. */
  readonly every?: Duration | undefined;
  /** Ends a file after the batch with which it reaches this size. */
  readonly size?: Size | undefined;
}

interface Limits {
  readonly everyMs: number;
  readonly bytes: number;
}

export function checkRoll(maker: string, path: string, roll: Roll | undefined): Limits | undefined {
  if (!roll && !path.includes(TIME)) return undefined;
  const { every, size } = roll ?? {};
  if (every === undefined && size === undefined)
    throw new TopologyError(
      `${maker} does not know when to roll: give it { roll: { every: "1h" } }, a size, or both`,
    );
  if (!basename(path).includes(TIME) || dirname(path).includes(TIME)) {
    throw new TopologyError(
      `${maker} rolls, so each file needs a name of its own: put ${TIME} in the last part of the path, as in "out/orders-${TIME}.csv"`,
    );
  }
  return {
    everyMs: every === undefined ? Infinity : parseDuration(every, `roll.every of ${maker}`),
    bytes: size === undefined ? Infinity : parseSize(size, `roll.size of ${maker}`),
  };
}

export class RollingFile {
  /** When the hidden file was begun. After a restart, its last write stands for that. */
  private begunAt: number | undefined;
  /** The time in the last file's name. */
  private namedAt = 0;
  private readonly turns = new Semaphore(1);
  private readonly timer: NodeJS.Timeout;

  private constructor(
    private readonly pattern: string,
    private readonly output: OutputFile,
    private readonly limits: Limits,
    private readonly task: Task,
  ) {
    // A sink gets no call while it has no tuples, and its file must still appear.
    const check = (): void => void this.turns.run(() => this.rollIfDue()).catch(task.report);
    this.timer = setInterval(check, Math.min(LONGEST_CHECK_MS, limits.everyMs / 4)).unref();
    task.signal.addEventListener('abort', () => clearInterval(this.timer));
  }

  static async open(pattern: string, format: OutputFormat, limits: Limits, task: Task): Promise<RollingFile> {
    const folder = notesFolderOf(pattern);
    // No glob for the finished files matches this name, and its end still says whether it is gzip.
    const path = join(folder, pattern.endsWith('.gz') ? '.partial.gz' : '.partial');
    const hidden = { ...format, preamble: undefined, blanksTornLines: false };
    const output = await OutputFile.create(path, hidden, task, folder);
    // The task's successor may be writing by now, and a close would roll the file from under it.
    task.signal.throwIfAborted();
    return new RollingFile(pattern, output, limits, task);
  }

  write(batch: SinkBatch<object>): Promise<void> {
    return this.turns.run(async () => {
      await this.rollIfDue();
      this.begunAt ??= this.task.now();
      await this.output.write(batch);
      // The batch is written, and a throw would have it offered again.
      await this.rollIfDue().catch(this.task.report);
    });
  }

  lastCommitted(id: SinkId): Promise<number | undefined> {
    return this.output.lastCommitted(id);
  }

  close(): Promise<void> {
    clearInterval(this.timer);
    return this.turns.run(() => this.rollIfDue(true));
  }

  private async rollIfDue(isClosing = false): Promise<void> {
    const { output, limits, task } = this;
    const stats = await stat(output.path).catch((error: unknown) => {
      if (!isMissing(error)) throw error;
    });
    if (!stats?.size) return void (this.begunAt = undefined);
    const begunAt = (this.begunAt ??= Math.floor(stats.mtimeMs));
    const hasEnded = Math.floor(task.now() / limits.everyMs) > Math.floor(begunAt / limits.everyMs);
    if (!isClosing && !hasEnded && stats.size < limits.bytes) return;
    if (!(await output.makeWhole({ run: task.topology.run, task: `${task.component}/${task.index}` })))
      return;

    let time = Math.max(begunAt, this.namedAt + 1);
    while (existsSync(this.nameAt(time))) time++;
    await rename(output.path, this.nameAt(time));
    this.namedAt = time;
    this.begunAt = undefined;
    await syncFolder(dirname(this.pattern));
  }

  /** With no colons, which not every file system allows. */
  private nameAt(time: number): string {
    return this.pattern.replaceAll(TIME, new Date(time).toISOString().replace(/[-:.]/g, ''));
  }
}
