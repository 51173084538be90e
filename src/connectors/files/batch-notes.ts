import { mkdir, open, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { fatal, type CommitBatch, type SinkId, type Task } from '../../api/index.js';
import { isMissing } from './input-file.js';

const FORMAT = '1';
const DONE = 'done';

export type BatchId = CommitBatch<unknown>['id'];

export interface Note {
  readonly name: string;
  readonly checkpoint: number;
  /** Where in the output the batch starts. */
  readonly start: number;
  readonly done: boolean;
}

export function notesFolderOf(output: string): string {
  return join(dirname(output), `.${basename(output)}.commits`);
}

/** Empty files in a hidden folder beside an output, whose names tell of its latest batch. */
export class BatchNotes {
  constructor(
    private readonly output: string,
    readonly folder: string,
    private readonly topology: Task['topology'],
  ) {}

  async of({ run, task }: SinkId): Promise<Note[]> {
    if (await mkdir(this.folder, { recursive: true })) await syncFolder(dirname(this.output));
    return (await readdir(this.folder)).flatMap((name) => {
      const [format, itsRun, component, index, checkpoint, start, state] = name.split('.');
      if (format !== FORMAT || itsRun !== run) return [];
      const writer = `${component}/${index}`;
      if (writer !== task) {
        // An update has renamed that sink, or removed it.
        if (!this.topology.graph.components.some(({ name }) => name === component)) return [];
        throw fatal(
          `cannot write ${JSON.stringify(this.output)}: both ${writer} and ${task} write to it: give each a path of its own`,
        );
      }
      return { name, checkpoint: Number(checkpoint), start: Number(start), done: state === DONE };
    });
  }

  /** Leaves a note that is already there as it is. */
  async begin({ run, task, checkpoint }: BatchId, start: number, notes: readonly Note[]): Promise<Note> {
    const name = [FORMAT, run, ...task.split('/'), checkpoint, start].join('.');
    await writeFile(join(this.folder, name), '', { flag: 'a' });
    await syncFolder(this.folder);
    await this.remove(notes.filter((old) => old.checkpoint < checkpoint));
    return { name, checkpoint, start, done: false };
  }

  /** Not synced: should it be lost, the batch is only checked against the output again. */
  finish({ name }: Note): Promise<void> {
    return writeFile(join(this.folder, `${name}.${DONE}`), '');
  }

  /** When the note was made, by the same clock as the output's times. Undefined if it has been removed. */
  async timeOf({ name }: Note): Promise<number | undefined> {
    try {
      return (await stat(join(this.folder, name))).mtimeMs;
    } catch (error) {
      if (!isMissing(error)) throw error;
      return undefined;
    }
  }

  async remove(notes: readonly Note[]): Promise<void> {
    for (const { name } of notes) await rm(join(this.folder, name), { force: true });
  }
}

export async function syncFolder(path: string): Promise<void> {
  // Windows cannot open a folder.
  if (process.platform === 'win32') return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}
