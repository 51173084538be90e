import type { State } from '../../api/state.js';
import { copy } from './copy.js';

/** State that can be copied from again and again. Each `get` of an object would have it checkpointed anew. */
export class Shelf<Value> {
  private readonly copied = new Map<string, Value>();

  constructor(private readonly state: State<string, Value>) {}

  has(id: string): boolean {
    return this.state.has(id);
  }

  /** The stored value itself, to be changed. */
  get(id: string): Value | undefined {
    return this.state.get(id);
  }

  set(id: string, value: Value): void {
    if (this.copied.size > 0) this.copied.delete(id);
    this.state.set(id, value);
  }

  /** Gives the caller a value of its own: a copy if it is to be kept, or else the value, which is removed. */
  read(id: string, keep: boolean): Value {
    if (keep) {
      const value = this.copied.get(id) ?? this.state.get(id)!;
      if (typeof value === 'object') this.copied.set(id, value);
      return copy(value);
    }
    // The caller may change it, which state can undo only if it has handed the value out itself.
    const value = this.state.get(id)!;
    this.copied.delete(id);
    this.state.delete(id);
    return value;
  }
}
