import { stuckOn, type SpoutOutput } from '../../api/index.js';
import type { Encoding } from './encoding.js';
import type { FileList, FilePosition } from './file-list.js';
import { FileChanged } from './input-file.js';
import { BadLine, LineReader } from './line-reader.js';
import { nextStripe, type Share } from './stripes.js';

type Out = Pick<SpoutOutput, 'reject'>;

/** Takes one task through its share of each file, and stops at whatever cannot be read until it is skipped. */
export class FileSource {
  reader: LineReader | undefined;
  private closed = false;
  /** The keys of what the operator has skipped. */
  private readonly skipped = new Set<string>();

  constructor(
    private readonly files: FileList,
    private readonly encoding: Encoding,
    private readonly share: Share,
    private readonly spout: string,
  ) {}

  get position(): FilePosition {
    return this.files.positionAt(this.offset);
  }

  /** Reads more lines into `reader`, or else makes one dead letter or ends. A throw loses nothing. */
  async readOn(out: Out): Promise<'lines' | 'rejected' | 'ended'> {
    for (const { files } = this; ;) {
      if (nextStripe(this.share, this.offset).start < files.current.size) {
        try {
          if (!this.reader && !(await this.openReader())) return await this.lostFile(out);
          await this.reader!.readChunk();
          if (this.reader!.hasLine) return 'lines';
        } catch (error) {
          if (error instanceof BadLine) return this.badLine(out, error);
          if (!(error instanceof FileChanged)) throw error;
          await this.closeReader();
          continue;
        }
      }
      await this.closeReader();
      files.offset = files.current.size;
      if (files.isLast) return 'ended';
      if (!(await files.advance())) return this.changedList(out);
    }
  }

  /** False if the current file is nowhere to be found. */
  async openReader(): Promise<boolean> {
    const file = await this.files.find();
    this.reader = file && (await LineReader.open(file, this.encoding, this.share, this.files.offset));
    // The task may have closed while the file was looked for.
    if (this.closed) await this.closeReader();
    return this.reader !== undefined;
  }

  close(): Promise<void> {
    this.closed = true;
    return this.closeReader();
  }

  private async closeReader(): Promise<void> {
    const { reader } = this;
    this.files.offset = this.offset;
    this.reader = undefined;
    await reader?.file.close();
  }

  private get offset(): number {
    return this.reader?.offset ?? this.files.offset;
  }

  private async lostFile(out: Out): Promise<'rejected'> {
    const { current, offset } = this.files;
    const replacement = await this.files.replacement();
    const fate = replacement ? 'truncated, rewritten or replaced' : 'deleted or moved away';
    const cause = `${JSON.stringify(current.path)} was ${fate} when ${offset} of its ${current.size} bytes had been read, and no copy of it was found`;
    const record = { file: current.path, byte: offset, size: current.size };
    const effect = replacement ? 'read the file that is there now from its start' : 'go on without the rest';
    this.stopUnlessSkipped(
      ['lost', current, Boolean(replacement)],
      record,
      `${cause}: put it back, skip to ${effect}, or resume with "--rewind ${this.spout}" to read all the input again`,
    );
    out.reject(cause, record);
    this.files.replace(replacement);
    return 'rejected';
  }

  private async changedList(out: Out): Promise<'rejected'> {
    const { current } = this.files;
    const cause = `files have come, gone or changed among those to be read after ${JSON.stringify(current.path)}`;
    const record = { after: current.path };
    this.stopUnlessSkipped(
      ['list', current],
      record,
      `${cause}: restore them, or skip to read the files that follow it now`,
    );
    await this.files.relist();
    out.reject(cause, record);
    return 'rejected';
  }

  private badLine(out: Out, { message, remedy, record, end }: BadLine): 'rejected' {
    this.stopUnlessSkipped(
      ['lines', this.files.current, remedy],
      record,
      `${message}: ${remedy}, or skip to make a dead letter of each such line in this file`,
    );
    out.reject(message, record);
    this.reader!.moveTo(end);
    return 'rejected';
  }

  private stopUnlessSkipped(what: unknown[], record: object, message: string): void {
    const key = JSON.stringify(what);
    if (!this.skipped.has(key)) throw stuckOn(record, message, () => this.skipped.add(key));
  }
}
