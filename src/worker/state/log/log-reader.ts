import type { StateKey } from '../../../api/state.js';
import { keyRoom, writeKey, type SegmentRecord } from '../../../cluster/stores/segment-format.js';
import {
  ENTRY_WORDS,
  firstKeyOf,
  LENGTH,
  OFFSET,
  SEGMENT,
  TABLE,
  writeHash,
  writeTime,
} from './index-entry.js';
import { INDEX_FILE, writeIndexFile } from './index-file.js';
import { LogIndex } from './log-index.js';
import type { SegmentLog } from './segment-log.js';
import type { Place, Segment, Table } from './segment.js';
import type { SortedRun } from './sorted-run.js';

/** A key's latest record. */
export interface Found extends Place {
  readonly value: unknown;
  readonly time: number | undefined;
}

export interface TimedKey {
  readonly key: StateKey;
  readonly at: number;
}

const keyBytes = Buffer.allocUnsafeSlow(1024);
const entry = new Int32Array(ENTRY_WORDS);

/** Reads the log by key. Records are indexed only once something is looked for, so small state pays for no index. */
export class LogReader {
  readonly index: LogIndex;
  /** Counts the times that the index was needed. */
  uses = 0;
  private seen = -1;
  /** The runs that the index file names, and those of them that have been merged away since. */
  private readonly savedRuns: Set<string>;
  private readonly obsolete: string[] = [];
  private savedAs = '';

  constructor(
    private readonly log: SegmentLog,
    private readonly seed: number,
    runs: SortedRun[],
  ) {
    const { context } = log;
    this.savedRuns = new Set(runs.map(({ name }) => name));
    this.index = new LogIndex(
      {
        ...context,
        hasSegment: (id) => log.segmentsById.has(id),
        onObsolete: (name) =>
          this.savedRuns.has(name) ? this.obsolete.push(name) : context.folder.remove(name),
      },
      runs,
    );
  }

  /** The files that it still needs. */
  get files(): string[] {
    return [INDEX_FILE, ...this.savedRuns, ...this.index.files];
  }

  /** Undefined if the key has no value. With `asOf`, in that checkpoint, which must be no older than the committed one. */
  placeOf(table: Table, key: StateKey, asOf = Infinity): Place | undefined {
    this.catchUp(asOf);
    const room = keyRoom(key);
    const bytes = room <= keyBytes.length ? keyBytes : Buffer.allocUnsafe(room);
    entry[TABLE] = 2 * table.id;
    writeHash(entry, 0, this.seed, bytes, 0, writeKey(key, bytes, 0));
    if (!this.index.find(entry, asOf) || entry[LENGTH] === 0) return undefined;
    const segment = this.log.segmentsById.get(entry[SEGMENT]!);
    return segment && { segment, offset: entry[OFFSET]!, length: entry[LENGTH]!, checksum: 0 };
  }

  find(table: Table, key: StateKey, asOf?: number): Found | undefined {
    const { segment, offset = 0, length = 0 } = this.placeOf(table, key, asOf) ?? {};
    if (!segment) return undefined;
    const record = this.log.recordAt(segment, offset, length);
    const { key: stored, checksum, time } = record;
    if (segment.tables[record.row] !== table || (stored !== key && !Object.is(stored, key)))
      throw this.log.context.folder.damaged(INDEX_FILE);
    return { segment, offset, length, checksum, time, value: record.value(segment.codec) };
  }

  /** Gives each key at most once, whatever is written meanwhile. */
  *keysOf(table: Table, asOf = Infinity): Iterable<StateKey> {
    const from = firstKeyOf(table.id);
    for (let more = true; more;) {
      const keys: StateKey[] = [];
      more = this.scan(from, asOf, ({ key }) => keys.push(key));
      yield* keys;
    }
  }

  /** Gives a function for the next few keys by time, some of which may have another time by now. */
  pagesByTime(table: Table, earliest: number): () => { keys: TimedKey[]; more: boolean } {
    const from = firstKeyOf(table.id, earliest);
    return () => {
      const keys: TimedKey[] = [];
      return { keys, more: this.scan(from, Infinity, ({ key, time }) => keys.push({ key, at: time! })) };
    };
  }

  /** Reads the whole log, a segment at each step, and needs no index. Returns the keys in the order in which they came. */
  *readAll(): Generator<void, Map<Table, Map<StateKey, Found>>> {
    const { log } = this;
    const tables = new Map(Array.from(log.allTables(), (table) => [table, new Map<StateKey, Found>()]));
    for (const segment of log.segments) {
      const apply = (record: SegmentRecord, offset: number): void => {
        const found = tables.get(segment.tables[record.row]!);
        if (!found) return;
        const { key, length, checksum, time } = record;
        const replaced = found.get(key)?.segment;
        if (replaced) replaced.values--;
        if (record.isDeletion) found.delete(key);
        else found.set(key, { segment, offset, length, checksum, time, value: record.value(segment.codec) });
      };
      for (let offset = 0; offset < segment.recordBytes;)
        offset = log.visit(segment, offset, Infinity, apply);
      yield;
    }
    return tables;
  }

  /** Indexes a batch of records. False if it had them all, up to that checkpoint. */
  indexSome(upTo = Infinity): boolean {
    const { log } = this;
    if (this.seen === log.appended) return false;
    const segment = this.firstUnindexed();
    if (!segment) this.seen = log.appended;
    if (!segment || segment.checkpoint > upTo) return false;
    const words: number[] = [];
    const limit = Math.ceil(log.context.batch / 2) * ENTRY_WORDS;
    while (words.length < limit && segment.indexedTo < segment.recordBytes) {
      const left = (limit - words.length) / ENTRY_WORDS;
      segment.indexedTo = log.visit(segment, segment.indexedTo, left, (record, offset) =>
        this.describe(segment, record, offset, words),
      );
    }
    if (words.length > 0) this.index.add(Int32Array.from(words), segment.checkpoint);
    return true;
  }

  /** Writes the index file, if the index has all that is committed and the file is out of date. */
  save(tasks: readonly number[]): void {
    const { log, index, savedRuns } = this;
    const { folder } = log.context;
    const segments = log.segments.filter(({ checkpoint }) => checkpoint <= index.committed);
    const runs = index.runs.filter(({ checkpoint }) => checkpoint <= index.committed);
    const savedAs = [segments.at(-1), ...runs].map((file) => file?.name).join();
    if (runs.length === 0 || savedAs === this.savedAs) return;
    if ((this.firstUnindexed()?.checkpoint ?? Infinity) <= index.committed) return;
    writeIndexFile(folder, {
      seed: this.seed,
      lastId: log.lastId,
      tasks,
      tables: Array.from(log.allTables(), ({ id, task, store }) => [id, task, store]),
      segments: segments.map(({ name, id }) => [name, id]),
      runs: runs.map((run) => run.save()),
    });
    this.savedAs = savedAs;
    savedRuns.clear();
    for (const { name } of runs) savedRuns.add(name);
    for (const name of this.obsolete.splice(0)) folder.remove(name);
  }

  private catchUp(upTo: number): void {
    this.uses++;
    while (this.indexSome(upTo));
  }

  private firstUnindexed(): Segment | undefined {
    return this.log.segments.find(({ indexedTo, recordBytes }) => indexedTo < recordBytes);
  }

  private scan(from: Int32Array, asOf: number, visit: (record: SegmentRecord) => void): boolean {
    const { log } = this;
    this.catchUp(asOf);
    return this.index.scan(from, Math.ceil(log.context.batch / 16), asOf, () =>
      visit(log.recordAt(log.segmentsById.get(from[SEGMENT]!)!, from[OFFSET]!, from[LENGTH]!)),
    );
  }

  /** Adds a record's entries to `words`. */
  private describe(segment: Segment, record: SegmentRecord, offset: number, words: number[]): void {
    const table = segment.tables[record.row];
    if (!table || segment.indexedFor?.has(table.task)) return;
    const { time } = record;
    const length = record.isDeletion ? 0 : record.length;
    writeHash(entry, 0, this.seed, record.bytes, record.keyStart, record.keyEnd);
    words.push(2 * table.id, entry[1]!, entry[2]!, entry[3]!, segment.id, offset, length);
    if (time === undefined) return;
    writeTime(entry, 0, time);
    words.push(2 * table.id + 1, entry[1]!, entry[2]!, entry[3]!, segment.id, offset, length);
  }
}
