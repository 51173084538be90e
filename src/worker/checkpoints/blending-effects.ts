import type { Call, Effect } from '../executor/call.js';
import { Effects } from '../executor/effects.js';
import { Emission } from '../tuples/emission.js';

/** For a bolt that may batch: what its `execute` emits with no anchors may come from earlier tuples too. */
export class BlendingEffects extends Effects {
  override apply(effect: Effect, call: Call): void {
    const { arrival, index, wiring } = call;
    if (!arrival || !(effect instanceof Emission)) return super.apply(effect, call);
    this.emitted(effect);
    if (!wiring.closed) wiring.sendBlended(effect, arrival.owner(index));
  }
}
