import { basename, dirname, join } from 'node:path';
import type { Disk } from '../../../platform/disk.js';
import { messageOf } from '../../../values/errors.js';
import { MB } from '../../../values/size.js';

/** State that is no larger than this goes on working while the disk takes nothing. */
const MAX_UNWRITTEN_BYTES = 96 * MB;

/** A state file cannot be read or written. A rollback mends a `damaged` one, by fetching it again. */
export class DiskFault extends Error {
  constructor(
    readonly kind: 'damaged' | 'unwritable',
    message: string,
  ) {
    super(message);
  }
}

/** For the runtime's own use of state. A DiskFault has been reported by the time it is thrown, and only ends `work`. */
export function untilDiskFault(work: () => void): void {
  try {
    work();
  } catch (error) {
    if (!(error instanceof DiskFault)) throw error;
  }
}

/** One shard's files, at `<root>/<run>.<slot>/<component>.<task>`. A name always means the same contents. */
export class Folder {
  /** Hears of each fault before it is thrown, since users' code may catch that. */
  onFault: ((fault: DiskFault) => void) | undefined;
  private readonly unwritten = new Map<string, Buffer>();
  /** Why the disk last took nothing. */
  private refusal: unknown;
  private readonly paths = new Map<string, string>();
  /** Where the component's other shards on this host have each of their files. */
  private neighbours: Map<string, string> | undefined;

  constructor(
    private readonly disk: Disk,
    private readonly path: string,
  ) {}

  write(name: string, bytes: Uint8Array): void {
    this.unwritten.delete(name);
    try {
      this.disk.write(this.pathOf(name), bytes);
    } catch (error) {
      this.hold(name, 0, bytes, error);
    }
  }

  /** Adds to a file that has `length` bytes so far. */
  append(name: string, length: number, bytes: Uint8Array): void {
    if (this.unwritten.has(name)) return this.hold(name, length, bytes, this.refusal);
    try {
      this.disk.append(this.pathOf(name), bytes);
    } catch (error) {
      this.hold(name, length, bytes, error);
    }
  }

  /** Fills `into`, and returns it. */
  read<Bytes extends Uint8Array>(name: string, offset: number, into: Bytes): Bytes {
    const unwritten = this.unwritten.get(name);
    let length: number;
    try {
      length = unwritten ? unwritten.copy(into, 0, offset) : this.disk.read(this.pathOf(name), offset, into);
    } catch (error) {
      throw this.damaged(name, `cannot be read (${messageOf(error)})`);
    }
    if (length < into.length) throw this.damaged(name, 'has been cut short');
    return into;
  }

  /** Undefined if it cannot be read. */
  readAll(name: string): Buffer | undefined {
    return attempt(() => this.disk.readAll(this.pathOf(name)));
  }

  /** Hard-links a file from another shard on this host, if one has it, as after a rebalance. */
  borrow(name: string): void {
    const from = (this.neighbours ??= attempt(() => this.findNeighbours()))?.get(name);
    if (from) attempt(() => this.disk.link(from, this.pathOf(name)));
  }

  remove(name: string): void {
    attempt(() => this.disk.remove(this.pathOf(name)));
    this.unwritten.delete(name);
    this.paths.delete(name);
  }

  keepOnly(names: readonly string[]): void {
    const kept = new Set(names);
    for (const name of attempt(() => this.disk.list(this.path)) ?? []) if (!kept.has(name)) this.remove(name);
  }

  /** Returns the fault to throw. */
  damaged(name: string, cause = 'is damaged'): DiskFault {
    const message = `the local copy of state in ${this.pathOf(name)} ${cause}, so it is fetched from the checkpoint again; if this repeats, check the disk`;
    return this.raise(new DiskFault('damaged', message));
  }

  /** Keeps in memory a file that the disk does not take: its first `length` bytes, and then these. */
  private hold(name: string, length: number, bytes: Uint8Array, refusal: unknown): void {
    let held = length + bytes.length;
    for (const [other, { length }] of this.unwritten) if (other !== name) held += length;
    const fits = held <= MAX_UNWRITTEN_BYTES;
    const start = fits && length > 0 ? [this.read(name, 0, Buffer.alloc(length))] : [];
    this.remove(name);
    this.refusal = refusal;
    if (fits) return void this.unwritten.set(name, Buffer.concat([...start, bytes]));
    const message = `state cannot be written to ${this.path} (${messageOf(refusal)}), and it is too large to do without: make room on that disk`;
    throw this.raise(new DiskFault('unwritable', message));
  }

  private raise(fault: DiskFault): DiskFault {
    this.onFault?.(fault);
    return fault;
  }

  private pathOf(name: string): string {
    return this.paths.get(name) ?? this.paths.set(name, join(this.path, name)).get(name)!;
  }

  private findNeighbours(): Map<string, string> {
    const { disk, path } = this;
    const alike = (folder: string, own: string): string[] => {
      const prefix = basename(own).replace(/\d+$/, '');
      return disk.list(folder).flatMap((name) => (name.startsWith(prefix) ? join(folder, name) : []));
    };
    const shards = alike(dirname(dirname(path)), dirname(path)).flatMap((slot) => alike(slot, path));
    const others = shards.filter((shard) => shard !== path);
    return new Map(others.flatMap((shard) => disk.list(shard).map((name) => [name, join(shard, name)])));
  }
}

/** Returns undefined if `work` throws. For work that only saves time or room. */
export function attempt<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
