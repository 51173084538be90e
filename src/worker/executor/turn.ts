import type { Clock } from '../../platform/clock.js';
import type { Activity } from '../activity.js';

const TURN_MS = 2;
const TURN_CALLS = 8192;

/** An executor's share of the event loop. */
export class Turn {
  calls = 0;
  over = true;
  private endsAt = 0;

  constructor(
    private readonly clock: Clock,
    private readonly activity: Activity,
  ) {}

  begin(now: number): void {
    this.calls = 0;
    this.over = false;
    this.endsAt = now + TURN_MS;
  }

  /** Counts a call. Reading the clock costs more than a quick call, so it is read ever less often. */
  spend(): void {
    this.activity.step();
    const calls = ++this.calls;
    if ((calls & 63) !== 0 && (calls & (calls - 1)) !== 0) return;
    if (calls >= TURN_CALLS || this.clock.monotonic() >= this.endsAt) this.over = true;
  }
}
