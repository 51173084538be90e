/**
 * Keeps track of files as they grow, are renamed, copied, compressed and deleted. A file is known by the text that
 * it has been seen to hold, so what is read from it under one name is not read again under another.
 */
import { basename, dirname, relative, resolve } from 'node:path';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Task } from '../../api/index.js';
import { followChanged, otherInput } from './file-list.js';
import { inGroups, type FilePattern } from './file-pattern.js';
import { digestOf, headDigest, SAMPLE_BYTES } from './fingerprint.js';
import { InputFile, listFile } from './input-file.js';
import { retirable, RetiredFiles, textOf } from './retired-files.js';
import type { RetiredFile, RetiredSummary } from './retired-files.js';
import { byAge, headOf, measure, neighboursOf, rotationsOf, sightings, stampOf } from './sighting.js';
import type { Measure, Sighting } from './sighting.js';

/** A position holds 16 kB, and those of all a spout's tasks share one record. This leaves room to grow. */
const MAX_STORED_BYTES = 11_000;
const MAX_STORED_BYTES_OF_ALL_TASKS = 96_000;
/** Copy and truncate empties the original once the copy is on disk. A copy that stands for longer is a file of its own. */
const COPY_WAIT_MS = 60_000;
/** A writer may go on in a file for a while after it has been rotated. */
export const SETTLED_MS = 60_000;
/** A copy's time may have been cut to whole seconds, or be from just before the original's last write. */
const TIME_SLACK_MS = 2000;

export interface FollowPosition {
  readonly source: string;
  /** A StoredFile[] as JSON, deflated so that more fit. */
  readonly followed: Uint8Array;
  /** The id of the file that is being read, and its offset, which is newer than the one in `followed`. */
  readonly reading: readonly [id: number, offset: number] | undefined;
  /** Rotated files that were last written to no later than this were there at the first start, and are not input. */
  readonly since: number;
  readonly retired?: RetiredSummary | undefined;
}

export interface FollowedFile {
  readonly id: number;
  seen: Sighting;
  text: Measure;
  /** Where this task's next record starts. */
  offset: number;
  /** Whether this task has more to read in it; has read it; or has, but for a last record that has no end yet. */
  state: 'unread' | 'read' | 'waiting';
  /** Whether it has left the name under which it was found. */
  rotated: boolean;
  /** The rest is not stored. These are its first bytes, once they have been checked against `text`. */
  head?: Buffer | undefined;
  /** By this task's clock. */
  changedAt: number;
  /** How many looks in a row have not found it. */
  misses: number;
}

type StoredFile = [
  id: number,
  name: string,
  seen: [inode: number, bytes: number, modifiedAt: number],
  text: [size: number, digest: string, gzip: boolean, damage: string | null],
  offset: number,
  state: FollowedFile['state'],
  rotated: boolean,
];

export class FollowedFiles {
  files: FollowedFile[] = [];
  retired = new RetiredFiles(undefined);
  /** The files that wait to be taken up, oldest first: there is no room for them, or they may be retired ones. */
  waiting: Sighting[] = [];
  private stored: Uint8Array | undefined;
  private since = 0;
  /** A forgotten file's id is not used again, lest a new file inherit what the operator has skipped in it. */
  private highestForgotten = 0;
  /** Files that have been seen and are not followed, by stamp. */
  private strangers = new Map<string, { readonly head: Buffer | undefined; readonly seenAt: number }>();
  /** As of the last look: the paths that are input, and the first bytes of files by stamp. */
  private wantedPaths = new Set<string>();
  private readonly heads = new Map<string, Buffer | undefined>();
  private readonly folder: string;

  private constructor(
    private readonly pattern: FilePattern,
    private readonly task: Task<unknown>,
  ) {
    this.folder = dirname(pattern.absolute);
  }

  static async open(pattern: FilePattern, task: Task<FollowPosition>): Promise<FollowedFiles> {
    const followed = new FollowedFiles(pattern, task);
    const { position, component } = task;
    if (!position) {
      await pattern.refuseOtherThanFile();
      const rotations = await sightings(await rotationsOf(await pattern.paths()));
      followed.since = rotations.reduce((latest, { modifiedAt }) => Math.max(latest, modifiedAt), 0);
    } else if (!('followed' in position)) throw followChanged(component, 'without');
    else if (position.source !== pattern.absolute)
      throw otherInput(component, position.source, pattern.absolute);
    else followed.restore(position);
    return followed;
  }

  position(reading: FollowPosition['reading']): FollowPosition {
    const followed = (this.stored ??= this.pack(this.files));
    return {
      source: this.pattern.absolute,
      followed,
      reading,
      since: this.since,
      retired: this.retired.summary,
    };
  }

  update(file: FollowedFile, changes: Partial<FollowedFile>): void {
    Object.assign(file, changes);
    this.stored = undefined;
  }

  forget(file: FollowedFile): void {
    this.highestForgotten = Math.max(this.highestForgotten, file.id);
    this.files = this.files.filter((other) => other !== file);
    this.stored = undefined;
  }

  /** The latest file that was rotated out of this one's place. */
  rotationOf(file: FollowedFile): FollowedFile | undefined {
    return this.files.findLast(
      ({ id, rotated, seen }) => rotated && id < file.id && isNamedAfter(seen, file.seen),
    );
  }

  /** If files wait for room, retires the oldest that have been read and are at rest, and gives those. */
  async makeRoom(): Promise<FollowedFile[]> {
    if (this.waiting.length === 0 || this.retired.isUnknown || this.hasRoom) return [];
    const restedBy = this.task.now() - SETTLED_MS;
    const oldest = this.files
      .filter(
        ({ state, misses, seen }) => state === 'read' && misses === 0 && this.wantedPaths.has(seen.path),
      )
      .filter(({ seen, changedAt }) => Math.min(seen.modifiedAt, changedAt) <= restedBy)
      .sort((a, b) => byAge(a.seen, b.seen))
      .slice(0, Math.ceil(this.files.length / 2));
    const retired = await inGroups(oldest, ({ seen, text }) => retirable(seen, text));
    for (const [at, file] of retired.entries()) {
      if (!file) continue;
      this.retired.add(file);
      this.forget(oldest[at]!);
    }
    return oldest.filter((_, at) => retired[at]);
  }

  /** Finds where each file is now and how long it is, and takes up new ones. False if files were on the move. */
  async look(): Promise<boolean> {
    const matches = await this.pattern.paths();
    const rotations = (await sightings(await rotationsOf(matches))).filter(
      (one) => one.modifiedAt > this.since,
    );
    const wanted = [...(await sightings(matches)), ...rotations];
    const wantedPaths = (this.wantedPaths = new Set(wanted.map(({ path }) => path)));
    const elsewhere = this.files.map(({ seen }) => seen.path).filter((path) => !wantedPaths.has(path));
    // A file that has several names, as through a link, is seen once.
    const free = new Map([...(await sightings(elsewhere)), ...wanted].map((seen) => [stampOf(seen), seen]));
    const taken = new Set<number>();
    const place = (file: FollowedFile, seen: Sighting): void => {
      free.delete(stampOf(seen));
      taken.add(seen.inode);
      file.misses = 0;
      if (seen.path !== file.seen.path) this.update(file, { seen, rotated: true });
      file.seen = seen;
    };

    this.heads.clear();
    const deferred = await this.revive(this.retired.changed(free, taken));
    // One that has grown is no other file's new home, even while it waits for room.
    const inodes = new Map(deferred.map(({ seen }) => [seen.path, seen.inode]));
    for (const [stamp, { path, inode }] of free) {
      if (inodes.get(path) !== inode) continue;
      free.delete(stamp);
      taken.add(inode);
    }

    let missing: FollowedFile[] = [];
    for (const file of this.files) {
      const seen = free.get(stampOf(file.seen));
      if (seen && (file.head ??= await checkedHead(file, seen))) place(file, seen);
      else missing.push(file);
    }
    const search = async (isLikely: (seen: Sighting, last: Sighting) => boolean): Promise<void> => {
      for (const file of missing) {
        const likely = [...free.values()].filter((seen) => isLikely(seen, file.seen));
        const seen = await this.findAmong(file, likely);
        if (!seen) continue;
        place(file, seen);
        missing = missing.filter((other) => other !== file);
      }
    };
    const hasItsInode = (seen: Sighting, last: Sighting): boolean => seen.inode === last.inode;
    await search(hasItsInode);
    for (const seen of await sightings(await neighboursOf(missing.map((file) => file.seen.path))))
      if (!taken.has(seen.inode) && !free.has(stampOf(seen))) free.set(stampOf(seen), seen);
    await search(hasItsInode);
    await search((seen, last) => seen.path === last.path);
    await search(
      (seen, last) => (wantedPaths.has(seen.path) || isNamedAfter(seen, last)) && !isOlder(seen, last),
    );

    for (const file of missing) file.misses++;
    // A file that was renamed during this look would be taken for a new one.
    if (missing.some(({ misses }) => misses === 1)) return false;
    const others = [...free.values()].filter(({ path, inode }) => wantedPaths.has(path) && !taken.has(inode));
    others.sort(byAge);
    if (deferred.length > 0) this.waiting = [...deferred.map(({ seen }) => seen), ...others];
    else this.waiting = this.retired.isUnknown ? others : await this.takeUp(others);
    return true;
  }

  /** Whether files wait for room that reading on will not make. */
  get isStalled(): boolean {
    return (
      !this.retired.isUnknown &&
      !this.hasRoom &&
      this.files.every(({ state, misses }) => state !== 'unread' && misses === 0)
    );
  }

  private get hasRoom(): boolean {
    const limit = Math.min(MAX_STORED_BYTES, MAX_STORED_BYTES_OF_ALL_TASKS / this.task.count);
    return (this.stored ??= this.pack(this.files)).length <= limit;
  }

  /** Lists retired files again, so that they are looked for as any other. Gives those for which there is no room. */
  private async revive(changed: RetiredFile[]): Promise<RetiredFile[]> {
    for (const [at, file] of changed.entries()) {
      if (!this.hasRoom) return changed.slice(at);
      const text = await textOf(file);
      this.retired.delete(file);
      if (text) this.list({ seen: file.seen, text, offset: text.size, state: 'read' });
    }
    return [];
  }

  private list(file: Pick<FollowedFile, 'seen' | 'text' | 'head' | 'offset' | 'state'>): void {
    const id = this.files.reduce((highest, other) => Math.max(highest, other.id), this.highestForgotten) + 1;
    this.files.push({ ...file, id, rotated: false, changedAt: this.task.now(), misses: 0 });
    this.stored = undefined;
  }

  private async findAmong(file: FollowedFile, candidates: Sighting[]): Promise<Sighting | undefined> {
    const known = file.text;
    for (const seen of candidates.sort((a, b) => b.modifiedAt - a.modifiedAt)) {
      const head = await this.headOf(seen);
      if (!head || !startsAs(head, known)) continue;
      let text = await measure(seen.path, known);
      if (!text && seen.inode !== file.seen.inode && seen.path !== file.seen.path) {
        // A copy lacks what was written between the copy and the truncation.
        text = await measure(seen.path);
        if (text && text.size >= known.size) continue;
      }
      if (!text || !(await isStillThere(seen))) continue;
      this.update(file, { text, head, state: 'unread', changedAt: this.task.now() });
      return seen;
    }
    return undefined;
  }

  private async headOf(seen: Sighting): Promise<Buffer | undefined> {
    const stamp = stampOf(seen);
    const head = this.strangers.get(stamp)?.head ?? this.heads.get(stamp) ?? (await headOf(seen.path));
    this.heads.set(stamp, head);
    return head;
  }

  /** Gives those for which there is no room. */
  private async takeUp(candidates: Sighting[]): Promise<Sighting[]> {
    const { task, strangers } = this;
    this.strangers = new Map();
    for (const [at, seen] of candidates.entries()) {
      if (!this.hasRoom) return candidates.slice(at);
      const head = await this.headOf(seen);
      const { seenAt } = strangers.get(stampOf(seen)) ?? { seenAt: task.now() };
      const waits =
        !head?.length || (task.now() - seenAt < COPY_WAIT_MS && (await this.mayBeCopy(seen, head)));
      const text = waits ? undefined : await measure(seen.path);
      if (!text?.size || !startsAs(head!, text) || !(await isStillThere(seen))) {
        this.strangers.set(stampOf(seen), { head: waits ? head : undefined, seenAt });
        continue;
      }
      this.list({ seen, text, head, offset: 0, state: 'unread' });
    }
    return [];
  }

  /** Whether it may be a followed file on its way to another name, by copying or compressing. */
  private async mayBeCopy(seen: Sighting, head: Buffer): Promise<boolean> {
    const alike = [...this.files, ...this.retired.files].filter((file) => {
      const length = Math.min(head.length, file.head?.length ?? 0);
      return (
        length > 0 && head.compare(file.head!, 0, length, 0, length) === 0 && isNamedAfter(seen, file.seen)
      );
    });
    if (alike.length === 0) return false;
    const copy = await listFile(seen.path);
    if (!copy || copy.gzip) return true;
    for (const file of alike) {
      const { path } = file.seen;
      if ((await holds(path, copy)) || !(await holds(path, 'listed' in file ? file.listed : file.text)))
        return true;
    }
    return false;
  }

  private pack(files: readonly FollowedFile[]): Uint8Array {
    const stored = files.map(({ id, seen, text, offset, state, rotated }): StoredFile => [
      id,
      relative(this.folder, seen.path),
      [seen.inode, seen.bytes, seen.modifiedAt],
      [text.size, text.digest, text.gzip, text.damage ?? null],
      offset,
      state,
      rotated,
    ]);
    return deflateRawSync(JSON.stringify(stored));
  }

  private restore({ followed, reading, since, retired }: FollowPosition): void {
    this.retired = new RetiredFiles(retired);
    this.since = since;
    this.files = (JSON.parse(inflateRawSync(followed).toString()) as StoredFile[]).map(
      ([id, name, [inode, bytes, modifiedAt], [size, digest, gzip, damage], offset, state, rotated]) => ({
        id,
        seen: { path: resolve(this.folder, name), inode, bytes, modifiedAt },
        text: { size, digest, gzip, damage: damage ?? undefined },
        offset: reading?.[0] === id ? reading[1] : offset,
        state,
        rotated,
        changedAt: this.task.now(),
        misses: 0,
      }),
    );
  }
}

async function isStillThere({ path, inode }: Sighting): Promise<boolean> {
  return (await sightings([path]))[0]?.inode === inode;
}

async function checkedHead(file: FollowedFile, { path }: Sighting): Promise<Buffer | undefined> {
  const head = await headOf(path);
  return head && startsAs(head, file.text) ? head : undefined;
}

function startsAs(head: Buffer, text: Measure): boolean {
  return digestOf(head.subarray(0, Math.min(text.size, SAMPLE_BYTES))) === headDigest(text);
}

async function holds(path: string, text: { size: number; digest: string }): Promise<boolean> {
  const file = await InputFile.open(path, text);
  await file?.close();
  return file !== undefined;
}

/** As "app.log.1" and "app-old.log" are after "app.log". */
function isNamedAfter({ path }: Sighting, last: Sighting): boolean {
  return basename(path).startsWith(/^\.?[^.]*/.exec(basename(last.path))![0]);
}

function isOlder({ modifiedAt }: Sighting, last: Sighting): boolean {
  return modifiedAt < last.modifiedAt - TIME_SLACK_MS;
}
