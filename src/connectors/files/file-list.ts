import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { glob, isDynamicPattern } from 'tinyglobby';
import { fatal } from '../../api/errors.js';

/** The file being read, the last to read, and a digest of the names from one to the other. */
export type ListPosition = readonly [current: string, last: string, digest: string];

/** The files that one task has yet to read, in order. */
export class FileList {
  private index = 0;
  private readonly digests: string[] = [];

  private constructor(
    private readonly paths: readonly string[],
    private readonly isGlob: boolean,
  ) {
    for (let at = paths.length - 1; at >= 0; at--) {
      const hash = createHash('sha256').update(`${this.digests[at + 1]}${paths[at]}`);
      this.digests[at] = hash.digest('base64').slice(0, 16);
    }
  }

  static async open(
    pattern: string,
    resolve: (path: string) => string,
    position: ListPosition | undefined,
  ): Promise<FileList> {
    // A file's own name wins, since "report (1).txt" and "[draft].txt" are patterns too.
    if (!position && (!isDynamicPattern(pattern) || existsSync(resolve(pattern))))
      return new FileList([resolve(pattern)], false);
    const paths = await glob(pattern, { cwd: resolve('.'), absolute: true, expandDirectories: false });
    const { compare } = new Intl.Collator('en', { numeric: true });
    paths.sort((a, b) => compare(a, b) || (a < b ? -1 : 1));
    const quoted = JSON.stringify(resolve(pattern));
    if (!position) {
      if (paths.length > 0) return new FileList(paths, true);
      throw fatal(
        `no file on this host matches ${quoted}: check the pattern, and that every host has the files`,
      );
    }
    const [current, last, digest] = position;
    const list = new FileList(paths.slice(paths.indexOf(current), paths.indexOf(last) + 1), true);
    if (list.digests[0] === digest) return list;
    throw fatal(
      `the files that match ${quoted} have changed between ${JSON.stringify(current)}, where reading stopped, and ${JSON.stringify(last)}: restore them, or start the topology afresh`,
    );
  }

  get current(): string {
    return this.paths[this.index]!;
  }

  get next(): string | undefined {
    return this.paths[this.index + 1];
  }

  get position(): ListPosition | undefined {
    return this.isGlob ? [this.current, this.paths.at(-1)!, this.digests[this.index]!] : undefined;
  }

  advance(): void {
    this.index++;
  }
}
