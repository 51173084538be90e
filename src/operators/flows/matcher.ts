import type { Task } from '../../api/index.js';
import { JoinKeyTypes } from '../windows/join-key-types.js';
import type { Side } from '../windows/sides.js';
import { decodeKey, hasNull, type Key } from './keys.js';
import type { OperatorOutput, Sent, Stage } from './plan.js';

export interface JoinSettings {
  /** Whether a left value with no match is given too. */
  readonly keepsUnmatched: boolean;
}

/** What every join does with a value and its match. */
export class Matcher {
  private readonly types: JoinKeyTypes;

  constructor(
    task: Task,
    private readonly stage: Stage,
    private readonly settings: JoinSettings,
  ) {
    this.types = new JoinKeyTypes(task);
  }

  /** Call for each value that arrives. Undefined if its key can match nothing. */
  keyOf(side: Side, { key: encoded }: Sent): Key {
    const key = decodeKey(encoded);
    if (hasNull(key)) return undefined;
    this.types.note(side, key);
    return key;
  }

  /** Throws if the key's type is why it has found no match. */
  checkUnmatched(side: Side, key: Key): void {
    if (!hasNull(key)) this.types.checkUnmatched(side, key);
  }

  mismatchOf(side: Side, key: Key): string | undefined {
    return hasNull(key) ? undefined : this.types.mismatchOf(side, key);
  }

  /** For a value that has found no match. No retry would mend its key's type, and a throw would stop its neighbours. */
  unmatched(side: Side, key: Key, value: unknown, time: number, out: OperatorOutput): void {
    const mismatch = this.mismatchOf(side, key);
    if (mismatch) out.reject(mismatch, { key, [side]: value });
    else if (side === 'left' && this.settings.keepsUnmatched)
      this.stage.give({ key, left: value, right: undefined }, time);
  }
}
