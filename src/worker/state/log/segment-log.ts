import { crc32 } from 'node:zlib';
import type { StateKey } from '../../../api/state.js';
import {
  encodeTrailer,
  MAX_ROWS,
  recordRoom,
  SegmentRecord,
  type Row,
} from '../../../cluster/stores/segment-format.js';
import { NO_ROOM, UNUSUAL, ValueCodec } from '../../../cluster/stores/value-codec.js';
import { encode } from '../../../transport/codec.js';
import type { Folder } from './folder.js';
import { Segment, Table, type Place } from './segment.js';

const LEAST_BUFFER_BYTES = 4096;
const CHUNK_BYTES = 128 * 1024;
/** A segment goes to its file in this many pieces, since writing all of it at once would hold up the event loop. */
const PIECES = 16;
/** Enough of a record to tell its length by. */
const HEAD_BYTES = 8;

const scratch = new SegmentRecord(Buffer.allocUnsafeSlow(CHUNK_BYTES));

export interface LogContext {
  readonly folder: Folder;
  /** How many records make a step of work. All of a log's other sizes follow from it. */
  readonly batch: number;
  newName(): string;
}

/** A key that is to be written. Its place is moved to the new record. */
export interface Change extends Place {
  readonly key: StateKey;
  readonly value: unknown;
  /** Its value as the codec would bring it back. It throws if there is no such thing. */
  savable(): unknown;
}

interface OpenRow {
  readonly index: number;
  values: number;
  deletions: number;
}

/**
 * The state of one executor's tasks, as records that are only ever added. Its segments are at once the copy on this
 * host's disk and the checkpoint. Nothing in them is rewritten, so a rollback has only to leave the later ones out.
 */
export class SegmentLog {
  /** Oldest first. One that is dropped stays until that is committed. */
  segments: Segment[] = [];
  readonly segmentsById = new Map<number, Segment>();
  /** By task, and then by store. */
  readonly tables = new Map<number, Map<string, Table>>();
  /** A segment is sealed once it is this large, or at a barrier. */
  readonly segmentBytes: number;
  codec = new ValueCodec();
  /** Counts its records, so that the index can tell at a glance that it has them all. */
  appended = 0;
  lastId = 0;
  onSealed: (() => void) | undefined;
  private open: Segment | undefined;
  /** The size of this checkpoint's largest segment. A tail buffer that is far larger is freed. */
  private largestSealed = 0;
  /** How many bytes of the open segment its file has. */
  private written = 0;
  private readonly rows = new Map<Table, OpenRow>();
  /** Stands where the next record goes. */
  private tail = new SegmentRecord(Buffer.alloc(0));

  constructor(
    readonly context: LogContext,
    /** The checkpoint that new records belong to. */
    public checkpoint: number,
  ) {
    this.segmentBytes = 2048 * context.batch;
  }

  tableOf(task: number, store: string, id?: number): Table {
    const tables = this.tables.get(task) ?? this.tables.set(task, new Map()).get(task)!;
    return tables.get(store) ?? tables.set(store, new Table(id ?? ++this.lastId, task, store)).get(store)!;
  }

  *allTables(): Iterable<Table> {
    for (const tables of this.tables.values()) yield* tables.values();
  }

  add(segment: Segment): Segment {
    this.segments.push(segment);
    this.segmentsById.set(segment.id, segment);
    return segment;
  }

  /** A value that has not changed is not written. `earliest` is the table's from now on. */
  put(table: Table, change: Change, time: number | undefined, earliest: number): void {
    const checksum = this.writeValue(change, time);
    const { segment, offset, length } = change;
    const mayBeSame =
      checksum === change.checksum && !(time! < table.earliest) && segment?.codec === this.codec;
    if (mayBeSame && this.recordAt(segment, offset, length).contents.equals(this.tail.contents)) return;
    this.supersede(table, change, checksum, earliest);
  }

  delete(table: Table, change: Change, earliest: number): void {
    const tail = this.tailWithRoom(recordRoom(change.key));
    this.supersede(table, change, tail.end(tail.begin(change.key, undefined), 'deletion'), earliest);
  }

  /** Writes a record of an older segment again. `place` is that of its entry, if that is cached. */
  copy(table: Table, from: Segment, record: SegmentRecord, place: Place | undefined): void {
    const { at, length, isDeletion } = record;
    let { checksum } = record;
    if (isDeletion || from.codec === this.codec) {
      const tail = this.tailWithRoom(length);
      record.bytes.copy(tail.bytes, tail.at, at, at + length);
    } else {
      const value = record.value(from.codec);
      checksum = this.writeValue({ key: record.key, value, savable: () => value }, record.time);
    }
    if (!isDeletion) outdate(table, from, length);
    this.accept(table, checksum, place);
  }

  /** The record is valid only until the next call, which reuses its buffer. */
  recordAt(segment: Segment, offset: number, length: number): SegmentRecord {
    if (segment === this.open) return new SegmentRecord(this.tail.bytes, offset, this.tail.view);
    const { folder } = this.context;
    const record = length <= CHUNK_BYTES ? scratch : new SegmentRecord(Buffer.allocUnsafeSlow(length));
    folder.read(segment.name, offset, record.bytes.subarray(0, length));
    if (!record.isIntact(length)) throw folder.damaged(segment.name);
    return record;
  }

  /** Visits up to `limit` records from `offset` on, and at least one. Returns where the next is. */
  visit(
    segment: Segment,
    offset: number,
    limit: number,
    visit: (record: SegmentRecord, offset: number) => void,
  ): number {
    const isOpen = segment === this.open;
    const chunk = isOpen ? this.tail.bytes.subarray(offset, this.tail.at) : this.chunkAt(segment, offset);
    const record = new SegmentRecord(chunk);
    for (; limit-- > 0 && record.at + HEAD_BYTES <= chunk.length; record.at += record.length) {
      if (record.at + record.length > chunk.length) break;
      if (!isOpen && !record.isIntact(record.length)) throw this.context.folder.damaged(segment.name);
      visit(record, offset + record.at);
    }
    return offset + record.at;
  }

  /** Ends the segment that is being filled, if there is one. */
  seal(): void {
    const { open, rows } = this;
    if (!open) return;
    const trailer = encodeTrailer({
      rows: Array.from(rows, ([{ task, store, keys, bytes, earliest }, { values, deletions }]): Row => [
        task,
        store,
        values,
        deletions,
        keys,
        bytes,
        earliest,
      ]),
      structures: this.codec.structures,
    });
    const tail = this.tailWithRoom(trailer.length);
    tail.bytes.set(trailer, tail.at);
    this.writeUpTo(open, tail.at + trailer.length);
    open.bytes = this.written;
    this.largestSealed = Math.max(this.largestSealed, open.bytes);
    this.open = undefined;
    rows.clear();
    tail.at = this.written = 0;
    this.onSealed?.();
  }

  /** Call at a barrier. Seals, and drops the segments that hold nothing current. */
  endCheckpoint(): void {
    this.seal();
    if (this.tail.bytes.length > 8 * (this.largestSealed + LEAST_BUFFER_BYTES))
      this.tail = new SegmentRecord(Buffer.alloc(0));
    this.largestSealed = 0;
    let isOldest = true;
    for (const segment of this.segments) {
      if (segment.droppedIn !== Infinity) continue;
      // A deletion is needed only while an older segment may hold a value.
      if (segment.values === 0 && (isOldest || segment.deletions === 0)) segment.droppedIn = this.checkpoint;
      else isOldest = false;
    }
    this.checkpoint++;
  }

  /** Removes the segments that a committed checkpoint does without. */
  commit(checkpoint: number): void {
    for (const { id, name } of this.segments.filter(({ droppedIn }) => droppedIn <= checkpoint)) {
      this.segmentsById.delete(id);
      this.context.folder.remove(name);
    }
    this.segments = this.segments.filter(({ droppedIn }) => droppedIn > checkpoint);
  }

  /** Writes a record at the tail, and returns its checksum. */
  private writeValue(change: Pick<Change, 'key' | 'value' | 'savable'>, time: number | undefined): number {
    const { key } = change;
    let tail = this.tailWithRoom(recordRoom(key));
    let end = this.codec.write(change.value, tail, tail.begin(key, time));
    while (end === NO_ROOM) {
      tail = this.tailWithRoom(2 * (tail.bytes.length - tail.at) + LEAST_BUFFER_BYTES);
      end = this.codec.write(change.value, tail, tail.begin(key, time));
    }
    if (end !== UNUSUAL) return tail.end(end, 'value');
    const value = encode(change.savable());
    tail = this.tailWithRoom(recordRoom(key) + value.length);
    const start = tail.begin(key, time);
    tail.bytes.set(value, start);
    return tail.end(start + value.length, 'self-contained value');
  }

  private supersede(table: Table, place: Place, checksum: number, earliest: number): void {
    if (place.segment) outdate(table, place.segment, place.length);
    table.earliest = earliest;
    this.accept(table, checksum, place);
  }

  /** Makes the record at the tail part of the log. */
  private accept(table: Table, checksum: number, place: Place | undefined): void {
    const { tail, rows, context } = this;
    const { at, length, isDeletion } = tail;
    const open = (this.open ??= this.add(
      new Segment(context.newName(), ++this.lastId, this.checkpoint, this.codec),
    ));
    let row = rows.get(table);
    if (!row) rows.set(table, (row = { index: open.tables.push(table) - 1, values: 0, deletions: 0 }));
    tail.place(row.index, checksum);
    if (isDeletion) {
      row.deletions++;
      open.deletions++;
    } else {
      row.values++;
      open.values++;
      table.keys++;
      table.bytes += length;
    }
    if (place) {
      place.segment = isDeletion ? undefined : open;
      place.offset = at;
      place.length = length;
      place.checksum = checksum;
    }
    table.changed = true;
    this.appended++;
    open.recordBytes = tail.at = at + length;
    if (tail.at >= this.segmentBytes || rows.size === MAX_ROWS) this.seal();
    else if (tail.at - this.written >= this.segmentBytes / PIECES) this.writeUpTo(open, tail.at);
  }

  private writeUpTo(open: Segment, end: number): void {
    const piece = this.tail.bytes.subarray(this.written, end);
    this.context.folder.append(open.name, this.written, piece);
    open.crc = crc32(piece, open.crc);
    this.written = end;
  }

  private tailWithRoom(room: number): SegmentRecord {
    const { tail } = this;
    if (tail.at + room <= tail.bytes.length) return tail;
    const doubled = Math.min(2 * tail.bytes.length, this.segmentBytes + CHUNK_BYTES);
    const bytes = Buffer.allocUnsafeSlow(Math.max(doubled, tail.at + room + LEAST_BUFFER_BYTES));
    tail.bytes.copy(bytes, 0, 0, tail.at);
    return (this.tail = new SegmentRecord(bytes, tail.at));
  }

  /** Reads some of a segment from `offset` on, and at least one whole record. */
  private chunkAt({ name, recordBytes }: Segment, offset: number): Buffer {
    const { folder } = this.context;
    const left = recordBytes - offset;
    const chunk = folder.read(name, offset, Buffer.allocUnsafe(Math.min(CHUNK_BYTES, left)));
    const { length } = new SegmentRecord(chunk);
    if (length > left) throw folder.damaged(name);
    return length <= chunk.length ? chunk : folder.read(name, offset, Buffer.allocUnsafe(length));
  }
}

/** Takes a value's record out of the counts. */
function outdate(table: Table, segment: Segment, length: number): void {
  segment.values--;
  table.keys--;
  table.bytes -= length;
}
