import type { Clock } from '../../platform/clock.js';
import type { Stretch } from './positions.js';

/** After this, the spout is taken to have dropped the tuple on purpose. */
const REEMIT_LIMIT_MS = 60_000;

/** Tuples handed to a spout's own `fail`. Each holds the stored position back until the spout emits its id again. */
export class HandedBack {
  private readonly byId = new Map<unknown, { readonly stretch: Stretch; readonly at: number }>();

  constructor(private readonly clock: Clock) {}

  add(id: unknown, stretch: Stretch): void {
    const earlier = this.byId.get(id);
    if (earlier) stretch.pending--;
    else this.byId.set(id, { stretch, at: this.clock.monotonic() });
  }

  /** The stretch in which a tuple with this id still counts as pending. */
  reclaim(id: unknown): Stretch | undefined {
    if (this.byId.size === 0) return undefined;
    const stretch = this.byId.get(id)?.stretch;
    this.byId.delete(id);
    return stretch;
  }

  expire(): void {
    for (const [id, { stretch, at }] of this.byId) {
      if (this.clock.monotonic() - at < REEMIT_LIMIT_MS) return;
      stretch.pending--;
      this.byId.delete(id);
    }
  }
}
