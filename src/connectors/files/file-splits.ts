import type { SpoutOutput } from '../../api/index.js';
import type { FileList } from './file-list.js';

/**
 * Each file is a split of event time. A file that has not been begun may hold any time, so it must hold time
 * still. One split, named after the glob, does that for all such files, however many they are.
 */
export class FileSplits {
  private current: { readonly split: string };
  private unread: string | undefined;

  constructor(
    private readonly files: FileList,
    glob: string,
  ) {
    this.current = { split: files.current.path };
    this.unread = files.isLast ? undefined : glob;
  }

  /** Those that have not ended. */
  get names(): string[] {
    return this.unread ? [this.current.split, this.unread] : [this.current.split];
  }

  /** Emits a tuple of the current file. */
  emit<Tuple>(out: SpoutOutput<Tuple>, tuple: Tuple): void {
    const { files } = this;
    if (files.current.path !== this.current.split) {
      out.endSplit(this.current.split);
      this.current = { split: files.current.path };
    }
    out.emit(tuple, this.current);
    // Only after the emit is the last file a split, which holds time in place of this one.
    if (this.unread && files.isLast) {
      out.endSplit(this.unread);
      this.unread = undefined;
    }
  }
}
