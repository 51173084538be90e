import { inspect } from 'node:util';
import { Refusal } from '../../actors/actor-system.js';
import type { TappedTuple, TapRequest } from '../../cluster/messages/watch.js';
import { sleep, type Clock } from '../../platform/clock.js';
import { encode } from '../../transport/codec.js';
import type { StreamCodec } from '../codec/stream-codec.js';

const MAX_TAPS = 16;
const MAX_TUPLE_BYTES = 16 * 1024;
const PREVIEW_LENGTH = 2000;

/** Shown a tuple as it lies among other values. */
export type Listener = (
  task: number,
  stream: StreamCodec,
  values: readonly unknown[],
  offset: number,
) => void;

/** Lets operators look at one component's tuples. While nobody does, `in` and `out` are undefined. */
export class Taps {
  in: Listener | undefined;
  out: Listener | undefined;
  private readonly listeners = { in: new Set<Listener>(), out: new Set<Listener>() };

  /** The request is all there is to a tap, so one whose reader has gone leaves nothing on. */
  async collect({ side, limit, ms }: TapRequest, clock: Clock): Promise<TappedTuple[]> {
    const listeners = this.listeners[side];
    if (listeners.size === MAX_TAPS)
      throw new Refusal(`the component has ${MAX_TAPS} taps on it already: stop one of them`);
    const tapped: TappedTuple[] = [];
    const stop = (): void => {
      listeners.delete(listen);
      if (listeners.size === 0) this[side] = undefined;
    };
    const listen: Listener = (task, stream, values, offset) => {
      const about = { at: clock.now(), task, from: stream.component, stream: stream.name };
      if (tapped.push({ ...about, ...shown(stream.read(values, offset)) }) === limit) stop();
    };
    listeners.add(listen);
    this[side] = (...tuple) => listeners.forEach((listener) => listener(...tuple));
    await sleep(clock, ms);
    stop();
    return tapped;
  }
}

function shown(tuple: Record<string, unknown>): Pick<TappedTuple, 'tuple' | 'preview'> {
  if (encode(tuple).length <= MAX_TUPLE_BYTES) return { tuple };
  const text = inspect(tuple, { breakLength: Infinity, compact: true, maxStringLength: 200 });
  return { preview: text.slice(0, PREVIEW_LENGTH) };
}
