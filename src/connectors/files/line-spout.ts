import { TopologyError } from '../../api/errors.js';
import type { SpoutOutput } from '../../api/output.js';
import { spout, type Spout } from '../../api/spout.js';
import type { Task } from '../../api/task.js';
import type { Encoding } from './encoding.js';
import { FileList, type ListPosition } from './file-list.js';
import { LineReader, type LinePosition } from './line-reader.js';
import type { Share } from './stripes.js';

type Position = readonly [...LinePosition, list?: ListPosition];
type Tuple = Record<string, unknown>;

export interface LineSpoutOptions {
  /** A file or a glob. */
  readonly path: string;
  readonly fields: readonly string[];
  readonly encoding: Encoding;
  readonly stripeBytes: number;
  /** Takes the reader's next line, and deals with it. False if there was nothing in it to emit or reject. */
  readonly take: (out: SpoutOutput<Tuple>, reader: LineReader) => unknown;
}

interface Reading {
  readonly files: FileList;
  readonly share: Share;
  reader: LineReader;
}

/** A spout whose tasks all go through the same files, each taking its share of every file's lines. */
export function lineSpout({ path, fields, encoding, stripeBytes, take }: LineSpoutOptions): Spout<Tuple> {
  function nextTuple(out: SpoutOutput<Tuple>, self: Reading): unknown {
    while (self.reader.hasLine) {
      const taken = take(out, self.reader);
      if (taken !== false) return taken;
    }
    return readOn(self).then((hasLine) => (hasLine ? nextTuple(out, self) : out.end()));
  }

  /** Resolves to false at the end of the last file. A throw loses nothing. */
  async function readOn(self: Reading): Promise<boolean> {
    for (const { files, share } = self; ;) {
      const { reader } = self;
      await reader.readChunk();
      if (reader.hasLine || files.next === undefined) return reader.hasLine;
      self.reader = await LineReader.open(files.next, encoding, share, undefined);
      files.advance();
      await reader.close();
    }
  }

  return spout({
    fields,
    async open(task: Task<Position>): Promise<Reading> {
      const { index, count, position } = task;
      const share = { index, count, stripeBytes };
      const files = await FileList.open(path, (name) => task.resolvePath(name), position?.[2]);
      const within = position && ([position[0], position[1]] as const);
      return { files, share, reader: await LineReader.open(files.current, encoding, share, within) };
    },
    nextTuple,
    position({ files, reader }): Position {
      const list = files.position;
      return list ? [...reader.position, list] : reader.position;
    },
    close: ({ reader }) => reader.close(),
  });
}

export function checkPath(owner: string, path: string | undefined, arg = 'input'): string {
  if (path && typeof path === 'string') return path;
  throw new TopologyError(`${owner} has no path: pass one, for example with --arg ${arg}=FILE`);
}
