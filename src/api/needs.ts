import type { Size } from '../values/size.js';

/** What each executor of a component asks of its host. */
export interface Needs {
  /** Cores; may be a fraction. */
  readonly cpu?: number;
  readonly memory?: Size;
  /** The supervisor must have them all. */
  readonly tags?: readonly string[];
}

/** Needs as the graph holds them; and, in the same shape, what a supervisor offers. */
export interface Provision {
  readonly cpu: number;
  readonly memoryBytes: number;
  readonly tags: readonly string[];
}
