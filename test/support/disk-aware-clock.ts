import { setTimeout as pause } from 'node:timers/promises';
import { SimulatedClock } from '../../src/platform/simulated-clock.js';

/** A simulated clock whose waits stand still while the real disk works, or a slow disk would use up their limit. */
export class DiskAwareClock extends SimulatedClock {
  override async runUntil(condition: () => boolean, limitMs: number) {
    const end = this.monotonic() + limitMs;
    for (let met = false; !met;) {
      while (isDiskBusy()) await pause(1);
      await super.runUntil(() => isDiskBusy() || (met = condition()), end - this.monotonic());
    }
  }
}

function isDiskBusy() {
  return process.getActiveResourcesInfo().some((kind) => /^(FSReq|CloseReq)/.test(kind));
}
