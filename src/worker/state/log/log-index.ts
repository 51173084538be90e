import type { Folder } from './folder.js';
import { compare, ENTRY_WORDS, LENGTH, SEGMENT, sortEntries, TABLE } from './index-entry.js';
import { lowestOf, RunWriter, type RunCursor, type SortedRun } from './sorted-run.js';

/** Two neighbours are merged once the older is no more than this many times as large. */
const GROWTH = 4;
/** Past this many, whoever adds a run waits for merges. */
const MAX_RUNS = 24;
const MERGE_BLOCKS_AT_ONCE = 64;
const SCAN_BLOCKS_AT_ONCE = 2;

interface Merge {
  /** The newer first. */
  readonly inputs: readonly SortedRun[];
  readonly cursors: readonly RunCursor[];
  readonly output: RunWriter;
}

export interface IndexContext {
  readonly folder: Folder;
  /** How many entries make a step of work. */
  readonly batch: number;
  newName(): string;
  /** An entry whose segment is gone is out of date. */
  hasSegment(id: number): boolean;
  /** Hears of a file that the index has no more use for. */
  onObsolete(name: string): void;
}

/**
 * Finds records in the log: a log-structured merge tree of small entries. The runs of a checkpoint that is not
 * committed stay apart from those before, so that the index can also answer as of the committed one.
 */
export class LogIndex {
  committed = 0;
  private readonly merges: Merge[] = [];

  constructor(
    private readonly context: IndexContext,
    /** Newest first. */
    readonly runs: SortedRun[],
  ) {}

  /** The files that it has, or is writing. */
  get files(): string[] {
    return [...this.runs, ...this.merges.map(({ output }) => output)].map(({ name }) => name);
  }

  /** Whether there are so many runs that background indexing should wait for the merges. */
  get isCrowded(): boolean {
    return this.merges.length > 0 && this.runs.length > MAX_RUNS / 2;
  }

  /** Takes entries in the order in which their records were written. */
  add(entries: Int32Array, checkpoint: number): void {
    const output = this.writerFor(entries.length / ENTRY_WORDS);
    let previous = -1;
    for (const at of sortEntries(entries)) {
      if (previous < 0 || compare(entries, previous, entries, at) !== 0) output.add(entries, at);
      previous = at;
    }
    this.runs.unshift(output.finish(checkpoint));
    while (this.runs.length > MAX_RUNS && this.merge());
  }

  /** If there is an entry by this hash, fills in the rest of `key` from it. */
  find(key: Int32Array, asOf: number): boolean {
    for (const run of this.runs) if (run.checkpoint <= asOf && run.find(key)) return true;
    return false;
  }

  /** Visits the values of one table that follow `key`, and moves `key` along. Returns whether there are more. */
  scan(key: Int32Array, limit: number, asOf: number, visit: () => void): boolean {
    const cursors = this.runs.flatMap((run) =>
      run.checkpoint <= asOf ? run.cursor(key, SCAN_BLOCKS_AT_ONCE) : [],
    );
    for (let lowest; (lowest = lowestOf(cursors)); lowest.advance()) {
      const [words, at] = [lowest.words!, lowest.at];
      if (words[at + TABLE] !== key[TABLE]) break;
      const isValue = words[at + LENGTH] !== 0 && this.context.hasSegment(words[at + SEGMENT]!);
      if (!isValue || compare(words, at, key, 0) === 0) continue;
      if (limit-- === 0) return true;
      key.set(words.subarray(at, at + ENTRY_WORDS));
      visit();
    }
    return false;
  }

  /** Does a step of merging. False if there was none to do. */
  merge(): boolean {
    const { context, merges } = this;
    this.beginMerge();
    const merge = merges[0];
    if (!merge) return false;
    const { cursors, output, inputs } = merge;
    for (let left = 2 * context.batch; left > 0; left--) {
      const lowest = lowestOf(cursors);
      if (!lowest) break;
      if (context.hasSegment(lowest.words![lowest.at + SEGMENT]!)) output.add(lowest.words!, lowest.at);
      lowest.advance();
    }
    if (cursors.some(({ words }) => words)) return true;
    const merged = output.finish(Math.max(...inputs.map(({ checkpoint }) => checkpoint)));
    merges.shift();
    this.runs.splice(this.runs.indexOf(inputs[0]!), inputs.length, ...(merged.size > 0 ? [merged] : []));
    for (const { name, saved } of inputs) if (saved) context.onObsolete(name);
    return true;
  }

  /** A merge of small runs goes ahead of a long one that is under way. */
  private beginMerge(): void {
    const { runs, committed, merges } = this;
    for (let first = 0; first < runs.length && !runs[first]!.isMerging; first++) {
      const epoch = Math.max(committed, runs[first]!.checkpoint);
      const inputs = [runs[first]!];
      let size = runs[first]!.size;
      for (const older of runs.slice(first + 1)) {
        if (older.isMerging || older.size > GROWTH * size || Math.max(committed, older.checkpoint) !== epoch)
          break;
        inputs.push(older);
        size += older.size;
      }
      if (inputs.length < 2) continue;
      for (const input of inputs) input.isMerging = true;
      const cursors = inputs.map((run) => run.cursor(undefined, MERGE_BLOCKS_AT_ONCE));
      return void merges.unshift({ inputs, cursors, output: this.writerFor(size) });
    }
  }

  private writerFor(maxSize: number): RunWriter {
    const { context } = this;
    return new RunWriter(context.folder, context.newName(), maxSize, 8 * context.batch);
  }
}
