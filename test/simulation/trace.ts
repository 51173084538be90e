import { createHash } from 'node:crypto';
import type { Clock } from '../../src/platform/clock.js';

export interface Violation {
  readonly invariant: string;
  readonly detail: string;
}

/** What happened in one run, and the first thing that should not have. */
export class Trace {
  violation: Violation | undefined;
  /** The kinds of event that happened, which show that the checks had something to check. */
  readonly seen = new Set<string>();
  private readonly lines: string[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly print?: (line: string) => void,
  ) {}

  note(who: string, what: string): void {
    const line = `${this.clock.monotonic().toFixed(2).padStart(10)} ${who} ${what}`;
    this.lines.push(line);
    this.print?.(line);
  }

  saw(event: string): void {
    this.seen.add(event);
  }

  /** Does not throw: the code under test would take that for a bolt's error, and retry. */
  violate(invariant: string, detail: string): void {
    if (this.violation) return;
    this.violation = { invariant, detail };
    this.note('VIOLATION', `${invariant}: ${detail}`);
  }

  get hash(): string {
    return createHash('sha256').update(this.lines.join('\n')).digest('hex').slice(0, 16);
  }
}
