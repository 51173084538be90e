import { counted } from '../values/quantities.js';
import type { Cancel, Clock } from '../platform/clock.js';
import { maskText } from '../values/masking.js';
import { letterLine, type ShownLetter } from './display.js';

const SHOWN_IN_FULL = 10;
const PERIOD_MS = 60_000;
const SUMMARY_MS = 10_000;

/** Tells of dead letters as they are stored: ten a minute in full, and the rest in one line every ten seconds. */
export class LetterNotices {
  count = 0;
  private shownInPeriod = 0;
  private periodEnd = -Infinity;
  private untold = 0;
  private latest: ShownLetter | undefined;
  private cancelSummary: Cancel | undefined;

  /** `tell` is also given the id of a letter that has a line to itself. */
  constructor(
    private readonly clock: Clock,
    private readonly tell: (line: string, id?: string) => void,
  ) {}

  add(letter: ShownLetter): void {
    const now = this.clock.monotonic();
    this.count++;
    if (now >= this.periodEnd) [this.periodEnd, this.shownInPeriod] = [now + PERIOD_MS, 0];
    if (this.shownInPeriod++ < SHOWN_IN_FULL) return this.tell(`dead letter: ${lineOf(letter)}`, letter.id);
    this.untold++;
    this.latest = letter;
    this.cancelSummary ??= this.clock.after(SUMMARY_MS, () => this.summarise());
  }

  /** Tells now of those that have been held back. */
  summarise(): void {
    if (this.untold > 0)
      this.tell(`${counted(this.untold, 'more dead letter')}, the latest: ${lineOf(this.latest!)}`);
    this.forgetUntold();
  }

  forgetUntold(): void {
    this.cancelSummary?.();
    this.cancelSummary = undefined;
    this.untold = 0;
  }
}

function lineOf(letter: ShownLetter): string {
  return letterLine({ ...letter, error: maskText(letter.error) });
}
