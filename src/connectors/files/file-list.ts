import { createHash } from 'node:crypto';
import { basename, dirname, relative, resolve } from 'node:path';
import { fatal } from '../../api/index.js';
import type { FilePattern } from './file-pattern.js';
import { digestOf, headDigest } from './fingerprint.js';
import { byName, InputFile, listFile, type ListedFile } from './input-file.js';

/** A position is copied after every tuple, and those of all a spout's tasks share one record. */
const MAX_PAGE_CHARS = 4000;
const MAX_CHARS_OF_ALL_PAGES = 128_000;

/** A list may be too long for a position, so it is cut into pages. Names start from the source's folder. */
export interface FilePosition {
  /** The spout's path or glob. */
  readonly source: string;
  /** The page that is being read: a StoredFile[], as JSON, since a string costs nothing to copy. */
  readonly files: string;
  /** Which of those files is being read, and where its next record starts: in a gzip file, once unpacked. */
  readonly index: number;
  readonly offset: number;
  readonly later?: LaterFiles | undefined;
}

type StoredFile = readonly [name: string, size: number, digest: string, gzip?: true];

/** The files after a page: the name of the last, and a digest of all their names and first bytes. */
type LaterFiles = readonly [last: string, digest: string];

/** As 0.1.0 stored it. A glob's has a digest of the names from the current file to the last. */
export type PlainPosition = readonly [
  offset: number,
  size: number,
  glob?: readonly [current: string, last: string, digest: string],
];

export function otherInput(spout: string, old: string, given: string): Error {
  return fatal(
    `"${spout}" has a position in ${JSON.stringify(old)}, but is now given other input, ${JSON.stringify(given)}: give the old path, or add "--rewind ${spout}" to read the new input from its start`,
  );
}

export function followChanged(spout: string, was: 'with' | 'without'): Error {
  return fatal(
    `"${spout}" has a position from reading ${was} follow: keep it so, or add "--rewind ${spout}" to read the input from its start`,
  );
}

/** The files that one task reads, as they were when it first started, and how far it has come. */
export class FileList {
  offset = 0;
  private index = 0;
  private page: ListedFile[] = [];
  private stored = '';
  private later: LaterFiles | undefined;
  /** The pages that `later` stands for, last first. After a restart, they have to be listed again. */
  private pages: { files: ListedFile[]; later: LaterFiles | undefined }[] = [];
  /** The sizes of all the files, and of those before the current one. A restart forgets those of earlier pages. */
  private totalBytes: number | undefined;
  private passedBytes = 0;
  private readonly folder: string;

  private constructor(
    private readonly pattern: FilePattern,
    private readonly taskCount: number,
  ) {
    this.folder = dirname(pattern.absolute);
  }

  static async open(
    pattern: FilePattern,
    task: { component: string; count: number; position: FilePosition | PlainPosition | undefined },
  ): Promise<FileList> {
    const { position } = task;
    const list = new FileList(pattern, task.count);
    if (!position) {
      const files = await pattern.list();
      if (files.length === 0) throw await pattern.noFiles();
      list.start(files);
    } else if ('followed' in position) throw followChanged(task.component, 'with');
    else if ('source' in position) await list.restore(position, task.component);
    else await list.restorePlain(position);
    return list;
  }

  get current(): ListedFile {
    return this.page[this.index]!;
  }

  /** An offset past all of the current file. How much a gzip file holds is not known until it has been read. */
  get end(): number {
    return this.current.gzip ? Number.MAX_SAFE_INTEGER : this.current.size;
  }

  get isLast(): boolean {
    return this.index === this.page.length - 1 && !this.later;
  }

  /** With so many bytes of the current file read. Undefined while there are pages that have to be listed again. */
  shareRead(bytes: number): number | undefined {
    return this.totalBytes ? Math.min(1, (this.passedBytes + bytes) / this.totalBytes) : undefined;
  }

  positionAt(offset: number): FilePosition {
    const { pattern, stored, index, later } = this;
    return { source: pattern.absolute, files: stored, index, offset, later };
  }

  /** Opens the current file, under whatever name it has now. */
  find(): Promise<InputFile | undefined> {
    return InputFile.find(this.current, () => this.pattern.paths());
  }

  /** The file that has taken the current one's name, unless that is a listed file which was renamed. */
  async replacement(): Promise<ListedFile | undefined> {
    const file = await listFile(this.current.path);
    if (!file) return undefined;
    for (const other of [...this.page, ...(this.pages.at(-1)?.files ?? [])]) {
      const same = other !== this.current && other.size > 0 && (await InputFile.open(file.path, other));
      if (same) return same.close().then(() => undefined);
    }
    return file;
  }

  /** Gives up on the rest of the current file, and reads this one in its place. */
  replace(file: ListedFile | undefined): void {
    this.offset = file ? 0 : this.end;
    if (file) this.setPage(this.page.with(this.index, file));
  }

  /** False, and nothing changes, if the files on later pages are not as they were before a restart. */
  async advance(): Promise<boolean> {
    const passedBytes = this.passedBytes + this.current.size;
    if (this.index < this.page.length - 1) {
      this.index++;
      this.offset = 0;
    } else if (this.pages.length > 0) this.turnPage();
    else {
      const [last, digest] = this.later!;
      const isListed = (path: string): boolean =>
        byName(path, this.current.path) > 0 && byName(path, resolve(this.folder, last)) <= 0;
      const files = await this.pattern.list(isListed);
      if (files.reduceRight((rest, file) => this.chain(rest, file), '') !== digest) return false;
      this.passedBytes = passedBytes;
      this.start(files);
    }
    this.passedBytes = passedBytes;
    return true;
  }

  /** Gives up on the later pages, and reads the files that now follow the current one in their place. */
  async relist(): Promise<void> {
    const known = new Set(this.page.map(({ digest }) => digest));
    const following = await this.pattern.list((path) => byName(path, this.current.path) > 0);
    const files = following.filter(({ digest }) => !known.has(digest));
    if (files.length > 0) this.start(files);
    else this.later = undefined;
  }

  private start(files: readonly ListedFile[]): void {
    this.totalBytes = this.passedBytes + bytesOf(files);
    const limit = Math.min(MAX_PAGE_CHARS, MAX_CHARS_OF_ALL_PAGES / this.taskCount);
    const pages: ListedFile[][] = [];
    let chars = Infinity;
    for (const file of files) {
      const { length } = JSON.stringify(this.storedFile(file));
      if ((chars += length) > limit) {
        pages.push([]);
        chars = length;
      }
      pages.at(-1)!.push(file);
    }
    const last = relative(this.folder, files.at(-1)!.path);
    let digest = '';
    this.pages = pages.reverse().map((page) => {
      const later = digest ? ([last, digest] as const) : undefined;
      digest = page.reduceRight((rest, file) => this.chain(rest, file), digest);
      return { files: page, later };
    });
    this.turnPage();
  }

  private turnPage(): void {
    const { files, later } = this.pages.pop()!;
    this.setPage(files);
    this.later = later;
    this.index = this.offset = 0;
  }

  private setPage(files: ListedFile[]): void {
    this.page = files;
    this.stored = JSON.stringify(files.map((file) => this.storedFile(file)));
  }

  private storedFile({ path, size, digest, gzip }: ListedFile): StoredFile {
    const name = relative(this.folder, path);
    return gzip ? [name, size, digest, true] : [name, size, digest];
  }

  private chain(rest: string, file: ListedFile): string {
    return digestOf(`${rest}${headDigest(file)}${relative(this.folder, file.path)}`);
  }

  private async restore({ source, files, index, offset, later }: FilePosition, spout: string): Promise<void> {
    const { absolute } = this.pattern;
    const stored = JSON.parse(files) as StoredFile[];
    const isOneFile = stored.length === 1 && stored[0]![0] === basename(source);
    const pathOf = (name: string): string => (isOneFile ? absolute : resolve(this.folder, name));
    this.setPage(stored.map(([name, size, digest, gzip]) => ({ path: pathOf(name), size, digest, gzip })));
    Object.assign(this, { index, offset, later });
    this.passedBytes = bytesOf(this.page.slice(0, index));
    this.totalBytes = later ? undefined : bytesOf(this.page);
    if (source === absolute) return;

    // The input may have been moved, or the topology submitted from another copy of its folder.
    const { path, size, digest } = this.current;
    const isAlike = isOneFile || basename(source) === basename(absolute);
    const found = isAlike && (await this.pattern.paths()).includes(path) ? await listFile(path) : undefined;
    if (found?.size === size && found.digest === digest) return;
    throw otherInput(spout, source, absolute);
  }

  /** Such a position knows no contents, so they are taken as they are now. */
  private async restorePlain([offset, size, glob]: PlainPosition): Promise<void> {
    const [path, last, digest] = glob ?? [this.pattern.absolute];
    const current = (await listFile(path, size)) ?? { path, size, digest: '' };
    const isLater = (other: string): boolean => byName(other, path) > 0 && byName(other, last!) <= 0;
    const later = glob ? await this.pattern.list(isLater) : [];
    const names = [current, ...later].reduceRight<string | undefined>(
      (rest, file) => createHash('sha256').update(`${rest}${file.path}`).digest('base64').slice(0, 16),
      undefined,
    );
    if (!glob || names === digest) this.start([current, ...later]);
    else {
      // The digest of names fits no list of later files, so `advance` will stop there.
      this.start([current]);
      this.later = [relative(this.folder, glob[1]), glob[2]];
    }
    this.offset = offset;
  }
}

function bytesOf(files: readonly ListedFile[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}
