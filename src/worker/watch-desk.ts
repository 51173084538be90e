import type { Reply } from '../actors/actor-system.js';
import {
  MAX_ANSWER_BYTES,
  type ProcessUsage,
  type TappedTuple,
  type WatchRequest,
  type WorkerReading,
} from '../cluster/watch-messages.js';
import { messageOf } from '../platform/errors.js';
import { encode } from '../transport/codec.js';
import type { Crew } from './crew/crew.js';

/** Reading more at once would hold the tuples up. */
const TASKS_AT_ONCE = 500;

/** Answers those who watch one worker. Its metrics and tuples travel only when they are asked for. */
export class WatchDesk {
  constructor(private readonly usage: (() => ProcessUsage) | undefined) {}

  answer(request: WatchRequest, crew: Crew | undefined, reply: Reply): void {
    const answer = request.type === 'metrics' ? this.read(request.after, crew) : this.tap(request, crew);
    answer.then(
      (result) => reply({ ok: true, result }),
      (error: unknown) => reply({ ok: false, error: messageOf(error) }),
    );
  }

  private async read(after: number, crew: Crew | undefined): Promise<WorkerReading> {
    const usage = this.usage?.();
    const all = (await crew?.readings(after, TASKS_AT_ONCE)) ?? [];
    const tasks = fitting(all.sort((a, b) => a.task - b.task).slice(0, TASKS_AT_ONCE));
    return { usage, tasks, more: tasks.length < all.length || tasks.length === TASKS_AT_ONCE };
  }

  private async tap(request: WatchRequest & { type: 'tap' }, crew: Crew | undefined): Promise<TappedTuple[]> {
    const all = (await crew?.tap(request)) ?? [];
    return fitting(all.sort((a, b) => a.at - b.at).slice(0, request.limit));
  }
}

function fitting<Item>(items: readonly Item[]): Item[] {
  let bytes = 0;
  return items.filter(
    (item) => bytes <= MAX_ANSWER_BYTES && (bytes += encode(item).length) <= MAX_ANSWER_BYTES,
  );
}
