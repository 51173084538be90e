import type { Component } from '../model/component.js';

const DEFAULT_LIMIT_MS = 60_000;
/** A bolt's timeout may be far shorter than a long garbage collection. */
const LEAST_LIMIT_MS = 5000;

export interface Suspect {
  readonly name: string;
  readonly timeoutMs: number;
}

export function suspectOf({ name, built }: Component): Suspect {
  return { name, timeoutMs: built.kind === 'bolt' ? built.timeoutMs : DEFAULT_LIMIT_MS };
}

/** Decides when an event loop has been stuck for too long. */
export class Watchdog {
  private steps = 0;
  private stuckMs = 0;

  /**
   * Call it every `intervalMs`. It counts calls and not time, so a process that was frozen is not blamed.
   * Returns the complaint, once there is one.
   */
  check(steps: number, intervalMs: number, atWork: readonly Suspect[]): string | undefined {
    this.stuckMs = steps === this.steps ? this.stuckMs + intervalMs : 0;
    this.steps = steps;
    const timeouts = atWork.map(({ timeoutMs }) => timeoutMs);
    const limitMs = timeouts.length > 0 ? Math.max(LEAST_LIMIT_MS, ...timeouts) : DEFAULT_LIMIT_MS;
    if (this.stuckMs <= limitMs) return undefined;
    return `the event loop was blocked for over ${limitMs / 1000} s: look for an endless loop, or raise the bolt's timeout`;
  }
}
