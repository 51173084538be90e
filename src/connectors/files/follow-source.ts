import type { Task } from '../../api/index.js';
import type { Content } from './content.js';
import type { FilePattern } from './file-pattern.js';
import { FollowedFiles, SETTLED_MS, type FollowedFile, type FollowPosition } from './followed-files.js';
import { openReader, type Format, type Out, type Source, type Tuple } from './format.js';
import { FileChanged, InputFile } from './input-file.js';
import { BadLine, type RecordReader } from './record-reader.js';
import { byAge, isLasting, openText, sightings, stampOf } from './sighting.js';
import { Stops } from './stops.js';
import { nextStripe, type Share } from './stripes.js';

const LOOK_EVERY_MS = 200;
/** A look asks after every file, so among thousands it is made less often. */
const LOOK_MS_PER_FILE = 1;

/** Takes one task through its share of files that grow: it looks, reads what is new in each, and looks again. */
export class FollowSource implements Source {
  reader: RecordReader | undefined;
  /** The files that had more to read at the last look, oldest first. The first is being read. */
  private round: FollowedFile[] = [];
  private options = { split: '' };
  private lookedAt = -Infinity;
  private closed = false;
  private readonly stops = new Stops();
  /** The files that event time waits for: they were there at `open`, or have emitted, and are not caught up. */
  private readonly awaited = new Set<FollowedFile>();
  /** Whether files that were there at `open` have yet to be taken up. A split named after the glob waits for them. */
  private hasBacklog = false;
  /** Whether files wait for room that cannot be made for now. */
  private isStalled = false;
  /** For a file whose last record has no end: where that starts, and since when it has been waited for. */
  private readonly waits = new WeakMap<FollowedFile, { readonly offset: number; since: number }>();

  private constructor(
    private readonly followed: FollowedFiles,
    private readonly task: Task<unknown>,
    private readonly glob: string,
    private readonly format: Format,
    private readonly share: Share,
  ) {}

  static async open(
    task: Task<FollowPosition>,
    pattern: FilePattern,
    format: Format,
    share: Share,
  ): Promise<FollowSource> {
    const followed = await FollowedFiles.open(pattern, task);
    const source = new FollowSource(followed, task, pattern.absolute, format, share);
    // After a restart, one look may find only that files have moved.
    if (!(await followed.look())) await followed.look();
    for (const file of followed.files) source.awaited.add(file);
    source.hasBacklog = followed.waiting.length > 0;
    if (followed.files.length === 0 && !source.hasBacklog)
      task.log.info({ path: pattern.absolute }, 'waiting for a file with text');
    return source;
  }

  get position(): FollowPosition {
    return this.followed.position(this.reader && [this.round[0]!.id, this.reader.offset]);
  }

  get splits(): string[] {
    return [
      ...this.followed.files.map((file) => this.splitOf(file)),
      ...(this.hasBacklog ? [this.glob] : []),
    ];
  }

  emit(out: Out, tuple: Tuple): void {
    out.emit(tuple, this.options);
  }

  async readOn(out: Out): Promise<'records' | 'rejected' | 'nothing'> {
    if (this.round.length === 0 && Math.abs(this.task.now() - this.lookedAt) >= this.pauseMs) {
      this.lookedAt = -Infinity;
      await this.makeRoom(out);
      const isSteady = await this.followed.look();
      if (isSteady && (this.dropLost(out) || (await this.recallRetired(out)))) return 'rejected';
      if (isSteady) this.round = this.followed.files.filter((file) => this.hasMore(file));
      this.round.sort((a, b) => byAge(a.seen, b.seen));
      this.lookedAt = this.task.now();
    }
    for (let file; (file = this.round[0]);) {
      const result = await this.readFile(out, file);
      if (result === 'records') this.awaited.add(file);
      this.describeSplits(out);
      if (result) return result;
    }
    this.describeSplits(out);
    return 'nothing';
  }

  close(): Promise<void> {
    this.closed = true;
    return this.closeReader();
  }

  /** Between looks. A backlog is taken up a part at each look, so it must not wait long. */
  private get pauseMs(): number {
    const { waiting, retired } = this.followed;
    if (waiting.length > 0 && !this.isStalled) return LOOK_EVERY_MS;
    return Math.max(LOOK_EVERY_MS, (retired.files.size + waiting.length) * LOOK_MS_PER_FILE);
  }

  private async makeRoom(out: Out): Promise<void> {
    const { followed, task } = this;
    for (const file of await followed.makeRoom()) this.endSplit(out, file);
    const [next] = followed.waiting;
    const wasStalled = this.isStalled;
    this.isStalled = next !== undefined && followed.isStalled;
    if (next && this.isStalled && !wasStalled) {
      task.report(
        new Error(
          `"${task.component}" follows ${followed.files.length} files that may still be written to, which is all that its position holds, so ${JSON.stringify(next.path)} and any newer ones wait until some have been at rest for a minute: if they stay waiting, delete files that have been read, or move them to another folder`,
        ),
      );
    }
  }

  /** After a restart, finds the retired files again. True if that took a skip, and has made a dead letter. */
  private async recallRetired(out: Out): Promise<boolean> {
    const { retired, waiting } = this.followed;
    if (!retired.isUnknown) return false;
    const { found, isExact } = await retired.findAmong(waiting);
    if (!isExact) {
      const [count, , modifiedAt] = retired.summary!;
      const record = { files: count, found: found.length, upTo: new Date(modifiedAt).toISOString() };
      const cause = `${count} files of ${JSON.stringify(this.glob)} that were last written to by ${record.upTo} had been read, and the ${found.length} that are there now are not the same`;
      const remedy =
        'put back any that has gone, and touch any that is new; or skip, which takes these as read, and reads from its start any that has been written to since';
      this.stops.unlessSkipped(['retired'], record, `${cause}: ${remedy}`);
      out.reject(cause, record);
    }
    retired.recall(found);
    return !isExact;
  }

  /** Undefined once the round has moved on. */
  private async readFile(out: Out, file: FollowedFile): Promise<'records' | 'rejected' | undefined> {
    const { text } = file;
    try {
      if (!this.reader && nextStripe(this.share, file.offset).start < text.size) await this.openReader(file);
      await this.reader?.readChunk();
    } catch (error) {
      if (error instanceof BadLine) {
        this.stops.badLine(out, file.id, error);
        this.reader!.moveTo(error.end);
        return 'rejected';
      }
      if (!(error instanceof FileChanged)) throw error;
      // Its text is in another file now, and comes before that of the newer files.
      await this.closeReader();
      file.seen = { ...file.seen, bytes: -1 };
      this.round = [];
      return undefined;
    }
    if (this.reader?.hasRecord) return 'records';
    const isDamaged = this.share.index === 0 && this.isDamaged(file);
    if (isDamaged) this.stops.damage(out, file.id, { ...text, path: file.seen.path });
    const waits = (this.reader?.isWaiting || text.damage) && !this.isDamaged(file);
    await this.closeReader();
    this.followed.update(file, { state: waits ? 'waiting' : 'read' });
    this.round.shift();
    return isDamaged ? 'rejected' : undefined;
  }

  private async openReader(file: FollowedFile): Promise<void> {
    const content = await this.openContent(file);
    if (!content) throw new FileChanged();
    this.options = { split: this.splitOf(file) };
    const reader = await openReader(this.format, content, this.share, file.offset);
    try {
      if (reader && file.offset === 0) await this.checkHeader(file, reader);
    } catch (error) {
      await reader!.file.close();
      throw error;
    }
    this.reader = reader;
    if (this.closed) await this.closeReader();
  }

  /** A writer whose file is copied and truncated does not know that, and writes no second header. */
  private async checkHeader(file: FollowedFile, reader: RecordReader): Promise<void> {
    const { format, followed, share } = this;
    const rotated = format.lacksHeader && followed.rotationOf(file);
    const content = rotated && (await this.openContent(rotated));
    const before = content && (await openReader(format, content, share, 0));
    const complaint = before && format.lacksHeader!(reader, before);
    await before?.file.close();
    if (!complaint) return;
    const { path } = file.seen;
    const remedy = 'list its columns as "header", or skip to take that row for the new header';
    this.stops.unlessSkipped(
      ['header', file.id],
      { file: path },
      `${JSON.stringify(path)} ${complaint}: ${remedy}`,
    );
  }

  private async openContent(file: FollowedFile): Promise<Content | undefined> {
    const { seen, text } = file;
    if (!text.gzip) {
      const content = await InputFile.open(seen.path, text);
      if (content) content.unfinished = !(file.rotated && this.isSettled(file));
      return content;
    }
    const content = await openText(seen.path);
    const [now] = await sightings([seen.path]);
    if (now && stampOf(now) === stampOf(seen)) return content;
    await content?.close();
    return undefined;
  }

  private async closeReader(): Promise<void> {
    const { reader } = this;
    if (!reader) return;
    this.followed.update(this.round[0]!, { offset: reader.offset });
    this.reader = undefined;
    await reader.file.close();
  }

  private hasMore(file: FollowedFile): boolean {
    const isComplete = (file.rotated || file.text.gzip) && this.isSettled(file);
    if (!isComplete) this.reportLongWait(file);
    return file.state === 'unread' || (file.state === 'waiting' && isComplete);
  }

  /** The file may well grow meanwhile, since all that follows an open quote is one record. */
  private reportLongWait(file: FollowedFile): void {
    if (file.state === 'waiting' && this.waits.get(file)?.offset !== file.offset)
      this.waits.set(file, { offset: file.offset, since: this.task.now() });
    const wait = this.waits.get(file);
    if (wait?.offset !== file.offset || file.state === 'read' || this.task.now() - wait.since < SETTLED_MS)
      return;
    wait.since = Infinity;
    this.task.report(
      new Error(
        `the record at byte ${file.offset} of ${JSON.stringify(file.seen.path)} has had no end for a minute, and is not read until it has: end it with a line feed, or close its quote`,
      ),
    );
  }

  private hasUnread({ state, offset, text }: FollowedFile): boolean {
    return state === 'unread' && nextStripe(this.share, offset).start < text.size;
  }

  private isSettled({ changedAt }: FollowedFile): boolean {
    return this.task.now() - changedAt >= SETTLED_MS;
  }

  private isDamaged(file: FollowedFile): boolean {
    return isLasting(file.text.damage) || (file.text.damage !== undefined && this.isSettled(file));
  }

  /** Forgets the files that have gone. True as soon as that has made a dead letter. */
  private dropLost(out: Out): boolean {
    for (const file of this.followed.files.filter(({ misses }) => misses > 0)) {
      const { seen, text, offset, state } = file;
      const isUnread = this.hasUnread(file);
      const cause = `${JSON.stringify(seen.path)} was deleted, truncated or moved away when ${offset} of its ${text.size} bytes had been read, and no copy of it was found`;
      const record = { file: seen.path, byte: offset, size: text.size };
      const remedy = 'put it back, or skip to go on without the rest';
      if (isUnread) this.stops.unlessSkipped(['lost', text.digest], record, `${cause}: ${remedy}`);
      this.followed.forget(file);
      this.endSplit(out, file);
      if (!isUnread && state !== 'waiting') continue;
      out.reject(cause, record);
      return true;
    }
    return false;
  }

  private describeSplits(out: Out): void {
    for (const file of this.followed.files) {
      const isUnread = this.hasUnread(file);
      if (isUnread && this.awaited.has(file)) continue;
      this.awaited.delete(file);
      // A split that begins holds time still for a while, as a file must whose lines wait for their turn.
      if (isUnread) out.endSplit(this.splitOf(file));
      out.caughtUp(this.splitOf(file));
    }
    if (this.hasBacklog && this.followed.waiting.length === 0) {
      out.endSplit(this.glob);
      this.hasBacklog = false;
    }
  }

  private endSplit(out: Out, file: FollowedFile): void {
    this.awaited.delete(file);
    out.endSplit(this.splitOf(file));
  }

  /** A file's name may change, and a split's may not. */
  private splitOf({ id }: FollowedFile): string {
    return `file ${id} of ${this.glob}`;
  }
}
