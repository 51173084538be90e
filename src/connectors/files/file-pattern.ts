import { existsSync, readdir, type Dirent } from 'node:fs';
import { stat } from 'node:fs/promises';
import { glob, isDynamicPattern } from 'tinyglobby';
import { fatal } from '../../api/index.js';
import { inBatches, TopologyError } from '../../toolkit.js';
import { byName, isMissing, listFile, MISSING, readFailure, unreadable } from './input-file.js';
import type { ListedFile } from './input-file.js';

const FILES_AT_ONCE = 32;
const LISTING_ATTEMPTS = 5;

/** The path or glob that a spout was given. */
export class FilePattern {
  readonly absolute: string;
  private readonly isGlob: boolean;

  constructor(
    private readonly pattern: string,
    private readonly resolve: (path: string) => string,
  ) {
    this.absolute = resolve(pattern);
    // A file's own name wins, since "report (1).txt" and "[draft].txt" are patterns too.
    this.isGlob = isDynamicPattern(pattern) && !existsSync(this.absolute);
  }

  /** In order of name. */
  async paths(): Promise<string[]> {
    if (!this.isGlob) return [this.absolute];
    // The glob passes over a folder that it cannot list, and the files in it would be left out in silence.
    const failures: unknown[] = [];
    type Done = (error: Error | null, entries: Dirent[]) => void;
    const watched = (folder: string, options: { withFileTypes: true }, done: Done): void =>
      readdir(folder, options, (error, entries) => {
        if (error && !isMissing(error)) failures.push(readFailure(folder, error));
        done(error, entries);
      });
    const paths = await glob(this.pattern, {
      cwd: this.resolve('.'),
      absolute: true,
      expandDirectories: false,
      fs: { readdir: watched as typeof readdir },
    });
    if (failures.length > 0) throw failures[0];
    return paths.sort(byName);
  }

  /** The files that match now. It starts again if they are renamed meanwhile, which could list one twice. */
  async list(wanted: (path: string) => boolean = () => true): Promise<ListedFile[]> {
    const inodes = async (): Promise<Map<string, bigint | undefined>> => {
      const paths = (await this.paths()).filter(wanted);
      const stats = await inGroups(paths, (path) => stat(path, { bigint: true }).catch(() => undefined));
      return new Map(paths.map((path, at) => [path, stats[at]?.ino]));
    };
    for (let attempt = 1; attempt <= LISTING_ATTEMPTS; attempt++) {
      const before = await inodes();
      const files = await inGroups([...before.keys()], (path) => listFile(path));
      const after = await inodes();
      // A new name may be an old file's. But in a busy folder, new files never stop coming.
      if (after.size > before.size && attempt < LISTING_ATTEMPTS) continue;
      if ([...before].every(([path, inode]) => after.get(path) === inode))
        return files.filter((file) => file !== undefined);
    }
    throw new Error(
      `the files that match ${JSON.stringify(this.absolute)} keep being renamed or removed: read them when they are at rest`,
    );
  }

  /** Why `list` found nothing. */
  async noFiles(): Promise<Error> {
    if (this.isGlob) {
      return fatal(
        `no file on this host matches ${JSON.stringify(this.absolute)}: check the pattern, and that every host has the files`,
      );
    }
    await this.refuseOtherThanFile();
    return unreadable(this.absolute, MISSING);
  }

  async refuseOtherThanFile(): Promise<void> {
    const stats = await stat(this.absolute).catch(() => undefined);
    if (!stats || stats.isFile()) return;
    const [kind, other] = stats.isDirectory()
      ? ['a folder', 'a glob']
      : ['a pipe or a device', '"-" for standard input'];
    throw unreadable(this.absolute, `it is ${kind}: give the path of a file, or ${other}`);
  }
}

export function inGroups<File, T>(files: readonly File[], each: (file: File) => Promise<T>): Promise<T[]> {
  return inBatches(files, FILES_AT_ONCE, each);
}

export function checkPath(maker: string, path: string | undefined, arg = 'input'): string {
  if (path && typeof path === 'string') return path;
  throw new TopologyError(`${maker} has no path: pass one, for example with --arg ${arg}=FILE`);
}
