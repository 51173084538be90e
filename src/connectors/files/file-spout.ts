import { spout, type Spout, type Task } from '../../api/index.js';
import { quote, TopologyError } from '../../toolkit.js';
import { FilePattern } from './file-pattern.js';
import { FileSource } from './file-source.js';
import { FollowSource } from './follow-source.js';
import type { Format, Out, Source, Tuple } from './format.js';
import type { RecordReader } from './record-reader.js';
import { STANDARD_STREAM } from './standard-streams.js';
import { StdinSource } from './stdin-source.js';
import { STRIPE_BYTES } from './stripes.js';

/** The runtime copies the position after each call, which costs more than a short record does. */
const RECORDS_AT_ONCE = 64;

export interface FileOptions {
  /** Any name that TextDecoder knows, such as "utf-16le", "latin1" or "shift_jis". "utf-8" by default. */
  readonly encoding?: string | undefined;
  /** Never ends: goes on to read what is added to the files, and the files that appear. */
  readonly follow?: boolean | undefined;
}

interface Self {
  readonly source: Source;
  readonly atOnce: number;
  readonly progress: Task['metrics']['progress'];
}

/** A spout whose tasks all go through the same files, each taking its share of every file's records. */
export function fileSpout<Reader extends RecordReader>(
  path: string,
  { follow = false, stripeBytes = STRIPE_BYTES }: FileOptions & { readonly stripeBytes?: number },
  format: Format<Reader>,
): Spout<Tuple> {
  if (typeof follow !== 'boolean') throw new TopologyError(`follow is ${quote(follow)}: give true or false`);

  function nextTuple(out: Out, self: Self): unknown {
    const { source, atOnce } = self;
    const reader = source.reader as Reader | undefined;
    const { progress } = source;
    if (progress !== undefined) self.progress.set(progress);
    let taken = 0;
    while (taken < atOnce && reader?.hasRecord) {
      const rejecting = format.take(out, reader, source);
      if (rejecting) return rejecting;
      if (rejecting !== false) taken++;
    }
    if (taken > 0) return undefined;
    return source
      .readOn(out)
      .then((result) => (result === 'records' ? nextTuple(out, self) : result === 'ended' && out.end()));
  }

  function openSource(task: Task<never>): Source | Promise<Source> {
    if (path === STANDARD_STREAM) return new StdinSource(task, format);
    const pattern = new FilePattern(path, (name) => task.resolvePath(name));
    const share = { index: task.index, count: task.count, stripeBytes };
    return (follow ? FollowSource : FileSource).open(task, pattern, format, share);
  }

  return spout({
    fields: format.fields,
    finite: !follow,
    emitsFresh: true,
    open: async (task: Task): Promise<Self> => ({
      source: await openSource(task as Task<never>),
      atOnce: task.rate === undefined ? RECORDS_AT_ONCE : 1,
      progress: task.metrics.progress,
    }),
    splits: ({ source }) => source.splits,
    nextTuple,
    position: ({ source }) => source.position,
    close: ({ source }) => source.close(),
  });
}
