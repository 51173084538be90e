import { SegmentRecord } from '../../../cluster/stores/segment-format.js';
import type { LogReader } from './log-reader.js';
import type { SegmentLog } from './segment-log.js';
import type { Place, Segment, Table } from './segment.js';

/** This many small segments of a like size are rewritten as one, so a record is copied once for each such step in size. */
const FAN_IN = 32;
/** Having a segment costs about as much as writing this many bytes at each checkpoint, since each one lists it. */
const UPKEEP_BYTES = 512;
/** A log may be this many times the size of its current records. The more room it has, the less is copied. */
const SPACE_FACTOR = 2.25;

/** Frees segments, by writing again the records in them that are current. */
export class Compactor {
  /** Oldest first. */
  private chosen: Segment[] = [];
  private offset = 0;

  constructor(
    private readonly log: SegmentLog,
    private readonly reader: LogReader,
  ) {}

  /** Does a step of compaction. False if there was none to do. */
  step(): boolean {
    const { log } = this;
    if (this.chosen.length === 0) this.chosen = this.choose();
    const segment = this.chosen[0];
    if (!segment) return false;
    if (segment.droppedIn === Infinity) this.offset = this.copySome(segment);
    if (segment.droppedIn === Infinity && this.offset < segment.recordBytes) return true;
    segment.droppedIn = Math.min(segment.droppedIn, log.checkpoint);
    this.chosen.shift();
    this.offset = 0;
    return true;
  }

  private choose(): Segment[] {
    const { log } = this;
    const kept = log.segments.filter(({ droppedIn }) => droppedIn === Infinity);
    const sealed = kept.filter(({ bytes }) => bytes > 0);
    let [liveBytes, allBytes] = [0, 0];
    for (const { bytes } of log.allTables()) liveBytes += bytes;
    for (const { recordBytes } of kept) allBytes += recordBytes;
    // The oldest goes first, since it has had the longest to go out of date, and only its deletions can be left out.
    if (allBytes > SPACE_FACTOR * liveBytes + 8 * log.context.batch) return sealed.slice(0, 1);

    // Below this size, copying one checkpoint's segment costs less than the upkeep of a whole log of them.
    const smallBytes = Math.min(log.segmentBytes / 4, Math.sqrt(allBytes * UPKEEP_BYTES));
    const bySize: Segment[][] = [];
    for (const segment of sealed) {
      if (segment.bytes >= smallBytes) continue;
      const alike = (bySize[Math.floor(Math.log(segment.bytes) / Math.log(FAN_IN))] ??= []);
      if (alike.push(segment) === FAN_IN) return alike;
    }
    return [];
  }

  private copySome(segment: Segment): number {
    const { log } = this;
    const isOldest = log.segments.find(({ droppedIn }) => droppedIn === Infinity) === segment;
    const needed: [Table, SegmentRecord, Place | undefined][] = [];
    if (isOldest && segment.values === 0) return segment.recordBytes;
    // All are looked up before any is written, so that the index need not catch up for each.
    const next = log.visit(segment, this.offset, Math.ceil(log.context.batch / 16), (record, offset) => {
      const table = segment.tables[record.row];
      if (!table || (record.isDeletion && isOldest)) return;
      const { key } = record;
      const cached = table.cached?.placeOf(key);
      const latest = cached ?? (table.cached?.isComplete ? undefined : this.reader.placeOf(table, key));
      if (record.isDeletion ? latest?.segment : latest?.segment !== segment || latest.offset !== offset)
        return;
      needed.push([table, new SegmentRecord(record.bytes, record.at, record.view), cached]);
    });
    for (const [table, record, place] of needed) log.copy(table, segment, record, place);
    return next;
  }
}
