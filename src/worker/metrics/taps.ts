import { inspect } from 'node:util';
import { Refusal } from '../../actors/actor-system.js';
import { DEFAULT_STREAM } from '../../api/graph.js';
import type { TappedTuple, TapRequest } from '../../cluster/messages/watch.js';
import { sleep, type Cancel, type Clock } from '../../platform/clock.js';
import { encode } from '../../transport/codec.js';
import { CannotTravel, copyOf } from '../../values/snapshot.js';
import type { StreamCodec } from '../codec/stream-codec.js';
import { isRecord } from '../../values/kinds.js';
import { meets } from './tap-filter.js';

const MAX_TAPS = 16;
const MAX_SHOWN_BYTES = 16 * 1024;
const PREVIEW_LENGTH = 2000;
/** How long a tap with an id stays on after its last request has been answered. */
const LINGER_MS = 5000;

/** Shown a tuple as it lies among other values. */
type TupleListener = (task: number, stream: StreamCodec, values: readonly unknown[], offset: number) => void;

interface Tap {
  request: TapRequest;
  readonly clock: Clock;
  /** What no answer has taken yet. */
  readonly tapped: TappedTuple[];
  cancelExpiry?: Cancel;
}

/** Lets operators look at one component's tuples. While nobody does, `in`, `out` and `step` are undefined. */
export class Taps {
  in: TupleListener | undefined;
  out: TupleListener | undefined;
  /** With no step, it is shown what a component gives to its fused steps. */
  step: ((task: number, step: string | undefined, value: unknown) => void) | undefined;
  private readonly taps = new Set<Tap>();

  /** A tap lasts only as long as requests come, so one whose reader has gone leaves nothing on. */
  async collect(request: TapRequest, clock: Clock): Promise<TappedTuple[]> {
    const { id, side, ms } = request;
    const others = [...this.taps].filter((tap) => tap.request.side === side);
    const earlier = others.find((tap) => id !== undefined && tap.request.id === id);
    if (!earlier && others.length === MAX_TAPS)
      throw new Refusal(`the component has ${MAX_TAPS} taps on it already: stop one of them`);
    const tap = Object.assign(earlier ?? { clock, tapped: [] }, { request }) as Tap;
    const end = (): void => void (this.taps.delete(tap) && this.listen());
    tap.cancelExpiry?.();
    if (id !== undefined) tap.cancelExpiry = clock.after(ms + LINGER_MS, end);
    this.taps.add(tap);
    this.listen();
    await sleep(clock, ms);
    const tapped = tap.tapped.splice(0);
    if (id === undefined) end();
    else this.listen();
    return tapped;
  }

  /** Those that have room for more. */
  private on(side: TapRequest['side']): Tap[] {
    return [...this.taps].filter(
      ({ request, tapped }) => request.side === side && tapped.length < request.limit,
    );
  }

  private listen(): void {
    for (const side of ['in', 'out'] as const) {
      const taps = this.on(side);
      const show: TupleListener = (task, stream, values, offset) => {
        const tuple = stream.read(values, offset);
        for (const tap of taps) this.add(tap, tuple, { task, from: stream.component, stream: stream.name });
      };
      this[side] = taps.length > 0 ? show : undefined;
    }
    const taps = this.on('out');
    const show: Taps['step'] = (task, step, value) => {
      for (const tap of taps) {
        const { component: from, step: wanted } = tap.request;
        // A step named `to-ID` is not the user's: it only sends on what the step before it gave.
        if (wanted === '*' ? !step?.startsWith('to-') : wanted === step)
          this.add(tap, value, { task, step, from, stream: DEFAULT_STREAM });
      }
    };
    this.step = taps.length > 0 ? show : undefined;
  }

  private add(tap: Tap, value: unknown, place: Pick<TappedTuple, 'task' | 'step' | 'from' | 'stream'>): void {
    const { component, where, limit } = tap.request;
    if (where && !meets(value, where)) return;
    if (tap.tapped.push({ at: tap.clock.now(), component, ...place, ...shown(value) }) >= limit)
      this.listen();
  }
}

function shown(value: unknown): Pick<TappedTuple, 'tuple' | 'preview'> {
  try {
    const tuple = copyOf(isRecord(value) ? value : { value });
    if (encode(tuple).length <= MAX_SHOWN_BYTES) return { tuple };
  } catch (error) {
    // Between fused steps, a value may be of any class.
    if (!(error instanceof CannotTravel)) throw error;
  }
  const text = inspect(value, { breakLength: Infinity, compact: true, maxStringLength: 200 });
  return { preview: text.slice(0, PREVIEW_LENGTH) };
}
