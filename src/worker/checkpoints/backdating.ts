import { eventTimeOf } from '../../api/event-time.js';
import type { Timer } from '../../api/state.js';
import type { Emission } from '../tuples/emission.js';

/** A window's last millisecond is as good as its end. */
const SLACK_MS = 1;

/** Notices when one task's timers emit old times, whose age says nothing of the next one's. */
export class Backdating {
  seen = false;
  /** By stream and field, for windows that slide. */
  private readonly ages = new Map<string, number>();

  /** `fields` are those that bolts downstream take their time from. */
  constructor(private readonly fields: readonly string[]) {}

  /** Windows that slide may stamp any one edge of a slide, since that is equally old each time. */
  watch({ at }: Timer, { stream, values }: Emission, slideMs: number | undefined): void {
    for (const field of this.fields) {
      const ageMs = at - eventTimeOf(values[stream.fields.indexOf(field)]);
      if (Number.isNaN(ageMs)) continue;
      if (ageMs % (slideMs ?? Infinity) > SLACK_MS) this.seen = true;
      if (slideMs === undefined) continue;
      const key = `${stream.name} ${field}`;
      if (ageMs !== (this.ages.get(key) ?? ageMs)) this.seen = true;
      this.ages.set(key, ageMs);
    }
  }
}
