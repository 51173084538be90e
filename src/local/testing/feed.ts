import type { Spout } from '../../api/spout.js';
import { Queue } from '../../worker/queue.js';
import { Bell } from './bell.js';

export interface SendOptions {
  /** One of the spout's named streams, in place of its default one. */
  readonly stream?: string | undefined;
  /** The receiving task's id, on a stream that is read with `direct()`. */
  readonly task?: number | undefined;
}

type Declaration = Pick<Spout, 'fields' | 'streams'>;

/** The tuples that a test gives in place of a spout's. */
export class Feed {
  private readonly waiting = new Queue<SendOptions & { readonly tuple: unknown }>();
  private readonly changed = new Bell();
  private ended = false;

  add(tuples: readonly unknown[], options: SendOptions = {}): void {
    if (this.ended) throw new Error('the input has ended: send before end()');
    for (const tuple of tuples) this.waiting.push({ ...options, tuple });
    this.changed.ring();
  }

  end(): void {
    this.ended = true;
    this.changed.ring();
  }

  /** Only its first task emits, so that the tuples keep their order. */
  spout({ fields, streams }: Declaration): Spout {
    return {
      kind: 'spout',
      fields,
      streams,
      open: (task) => task.index === 0,
      nextTuple: async (out, first) => {
        if (!first) return out.end();
        // A call that emits nothing is polled again only after the clock has moved.
        while (this.waiting.size === 0 && !this.ended) await this.changed.rung();
        const next = this.waiting.shift();
        if (!next) out.end();
        else if (next.stream === undefined) out.emit(next.tuple, { task: next.task });
        else out.emitTo(next.stream, next.tuple, { task: next.task });
      },
    };
  }
}
