import { join } from 'node:path';
import type { DurableDisk } from '../../platform/disk.js';
import { messageOf } from '../../values/errors.js';
import { MB } from '../../values/size.js';
import { hasFault, TransportError } from '../transport.js';
import { decodeFile, decodeRecord, encodeRecord, wasSynced, type Change } from './log-format.js';

const FILE_BYTES = 8 * MB;
const FILE_NAME = /^\d{16}\.log$/;

/** It is named for `start`, the position of its first byte in the whole log. */
interface LogFile {
  readonly path: string;
  readonly start: number;
  length: number;
}

/** Where a key's latest record is. */
export interface Place {
  readonly file: LogFile;
  readonly position: number;
  readonly size: number;
  readonly revision: number;
}

export interface BucketIndex {
  readonly places: Map<string, Place>;
  revision: number;
  bytes: number;
}

interface Queued {
  readonly operation: () => unknown;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * The entries of all buckets, in one append-only log. Memory holds only the keys and their places.
 *
 * Operations run in batches: all that are waiting, then one sync, and then their answers. So nothing is acknowledged
 * or read before it is on disk, and a crash leaves the log as it was at some point of the last batch.
 */
export class StoreLog {
  private readonly buckets = new Map<string, BucketIndex>();
  /** Oldest first. Only the last is written to. */
  private readonly files: LogFile[] = [];
  private synced = 0;
  private hasUnsynced = false;
  private waiting: Queued[] = [];
  private working: Promise<void> | undefined;
  /** Once set, it is the answer to everything. */
  private failure: TransportError | undefined;

  private constructor(
    private readonly disk: DurableDisk,
    private readonly folder: string,
    private readonly fileBytes: number,
  ) {}

  /** Cuts off a write that a crash has torn. Rejects if anything else is damaged. */
  static async open(disk: DurableDisk, folder: string, fileBytes = FILE_BYTES): Promise<StoreLog> {
    const log = new StoreLog(disk, folder, fileBytes);
    const names = disk.list(folder).filter((name) => FILE_NAME.test(name));
    names.sort().forEach((name, index) => log.recoverFile(name, index === names.length - 1));
    if (names.length === 0) log.beginFile(0);
    // After a kill -9, what was just read may be only in the kernel's cache.
    await log.sync();
    await disk.sync(folder);
    return log;
  }

  /** `get`, `put` and `erase` are for use inside the operation. It is answered once the log is synced. */
  run<Result>(operation: () => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ operation, resolve: resolve as Queued['resolve'], reject });
      this.working ??= Promise.resolve().then(() => this.work());
    });
  }

  indexOf(bucket: string): BucketIndex {
    const index = this.buckets.get(bucket) ?? { places: new Map(), revision: 0, bytes: 0 };
    this.buckets.set(bucket, index);
    return index;
  }

  get({ file, position, size }: Place): Uint8Array {
    const bytes = Buffer.alloc(size);
    this.disk.read(file.path, position - file.start, bytes);
    const value = decodeRecord(bytes, position)?.value;
    if (value) return value;
    throw (this.failure = this.damaged(file, position - file.start));
  }

  /** Returns the new revision. */
  put(bucket: string, key: string, value: Uint8Array): number {
    const revision = this.indexOf(bucket).revision + 1;
    this.append([{ bucket, key, revision, value }]);
    return revision;
  }

  erase(bucket: string, keys: readonly string[]): void {
    const { revision } = this.indexOf(bucket);
    this.append(keys.map((key) => ({ bucket, key, revision, value: undefined })));
  }

  /** Resolves once the files are left alone. */
  async close(): Promise<void> {
    this.failure ??= new TransportError('unavailable', `the store in ${this.folder} is closed`);
    await this.working;
  }

  private get last(): LogFile {
    return this.files.at(-1)!;
  }

  private get end(): number {
    return this.last.start + this.last.length;
  }

  private async work(): Promise<void> {
    for (let mayFree = false; this.waiting.length > 0 || mayFree;) {
      const batch = this.waiting;
      this.waiting = [];
      try {
        this.checkSound();
        const answers = batch.map(answerTo);
        this.checkSound();
        const hasWritten = this.hasUnsynced;
        if (hasWritten) await this.sync();
        for (const answer of answers) answer();
        if (hasWritten || mayFree) mayFree = await this.tidy();
      } catch (error) {
        // The kernel may drop what it could not write, so a later sync that succeeds proves nothing.
        this.failure ??= this.failed(error);
        for (const { reject } of batch) reject(this.failure);
        mayFree = false;
      }
    }
    this.working = undefined;
  }

  private checkSound(): void {
    if (this.failure) throw this.failure;
  }

  private async sync(): Promise<void> {
    await this.disk.sync(this.last.path);
    this.synced = this.end;
    this.hasUnsynced = false;
  }

  private append(changes: readonly Change[]): void {
    if (changes.length === 0) return;
    const { last: file, end } = this;
    let position = end;
    const records = changes.map((change) => {
      const bytes = encodeRecord(change, position, this.synced);
      position += bytes.length;
      return bytes;
    });
    this.hasUnsynced = true;
    try {
      this.disk.append(file.path, records.length === 1 ? records[0]! : Buffer.concat(records));
    } catch (error) {
      this.undoAppend();
      throw this.full(error);
    }
    changes.forEach((change, index) => this.note(change, file, records[index]!.length));
  }

  private undoAppend(): void {
    try {
      this.disk.truncate(this.last.path, this.last.length);
    } catch (error) {
      // The folder is sound: the next start takes what is left of this write for a torn one.
      throw (this.failure = this.failed(error));
    }
  }

  /** Takes in the record that follows those which the file is known to have. */
  private note({ bucket, key, revision, value }: Change, file: LogFile, size: number): void {
    const index = this.indexOf(bucket);
    index.revision = Math.max(index.revision, revision);
    index.bytes += (value ? size : 0) - (index.places.get(key)?.size ?? 0);
    if (value) index.places.set(key, { file, position: file.start + file.length, size, revision });
    else index.places.delete(key);
    file.length += size;
  }

  /** One step of upkeep, with the log synced before and after. True if there may be more to do. */
  private async tidy(): Promise<boolean> {
    try {
      if (this.last.length >= this.fileBytes) {
        this.beginFile(this.end);
        await this.disk.sync(this.folder);
      }
      const needed = [...this.buckets.values()].reduce((sum, { bytes }) => sum + bytes, 0);
      const garbage = this.end - this.files[0]!.start - needed;
      if (garbage <= needed / 2 + this.fileBytes) return false;
      await this.freeOldestFile();
      return true;
    } catch (error) {
      if (!hasFault(error, 'full')) throw error;
      if (this.hasUnsynced) await this.sync();
      return false;
    }
  }

  /** Only the oldest can go, since its records of erasures hide nothing in another file. */
  private async freeOldestFile(): Promise<void> {
    const file = this.files[0]!;
    const { records, length } = decodeFile(this.disk.readAll(file.path), file.start);
    if (length !== file.length) throw (this.failure = this.damaged(file, length));
    const kept: Change[] = [];
    const counters = new Map<string, Change>();
    for (const record of records) {
      const { bucket, key, revision, position } = record;
      const index = this.indexOf(bucket);
      if (index.places.get(key)?.position === position) kept.push(record);
      // Erasing the empty key keeps the bucket's revision from going back at the next start.
      else if (revision === index.revision)
        counters.set(bucket, { bucket, key: '', revision, value: undefined });
    }
    this.append([...kept, ...counters.values()]);
    if (this.hasUnsynced) await this.sync();
    this.disk.remove(file.path);
    this.files.shift();
    await this.disk.sync(this.folder);
  }

  private beginFile(start: number): void {
    const path = join(this.folder, `${String(start).padStart(16, '0')}.log`);
    try {
      this.disk.append(path, new Uint8Array());
    } catch (error) {
      throw this.full(error);
    }
    this.files.push({ path, start, length: 0 });
  }

  private recoverFile(name: string, isLast: boolean): void {
    const file = { path: join(this.folder, name), start: Number.parseInt(name), length: 0 };
    if (this.files.length > 0 && this.end !== file.start)
      throw this.damaged(this.last, this.last.length, 'what should follow is missing');
    this.files.push(file);
    const bytes = this.disk.readAll(file.path);
    for (const record of decodeFile(bytes, file.start).records) this.note(record, file, record.size);
    if (file.length === bytes.length) return;
    if (!isLast || wasSynced(bytes, file.start, file.length)) throw this.damaged(file, file.length);
    this.disk.truncate(file.path, file.length);
  }

  private full(error: unknown): TransportError {
    return new TransportError(
      'full',
      `${this.folder} takes no more (${messageOf(error)}): make room on that disk`,
    );
  }

  private failed(error: unknown): TransportError {
    return new TransportError(
      'refused',
      `the disk under ${this.folder} has failed (${messageOf(error)}): mend that, and run the job again`,
    );
  }

  private damaged({ path }: LogFile, offset: number, cause = 'a checksum does not match'): TransportError {
    return new TransportError(
      'refused',
      `${path} is damaged at byte ${offset} (${cause}): restore the state folder from a backup, or remove it to start over`,
    );
  }
}

/** Runs the operation now, and returns the function that tells its caller. */
function answerTo({ operation, resolve, reject }: Queued): () => void {
  try {
    const result = operation();
    return () => resolve(result);
  } catch (error) {
    return () => reject(error);
  }
}
