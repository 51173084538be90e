import { createHash } from 'node:crypto';
import { toJson } from '../../toolkit.js';

const MAX_SUSPECTS = 10_000;
/** By then a suspect that has not come back has gone to another worker. */
const SUSPICION_MS = 300_000;

/** A replay is a new tuple, so it is recognised by its values. */
export function fingerprintOf(values: readonly unknown[]): string {
  return createHash('sha256').update(toJson(values)).digest('base64');
}

/** The tuples that a child had when it died. They outlast a rollback. */
export class Suspects {
  private readonly fingerprints = new Set<string>();
  private until = 0;

  add(values: readonly unknown[]): void {
    const { fingerprints } = this;
    fingerprints.add(fingerprintOf(values));
    if (fingerprints.size > MAX_SUSPECTS) fingerprints.delete(fingerprints.keys().next().value!);
    this.until = performance.now() + SUSPICION_MS;
  }

  has(values: readonly unknown[]): boolean {
    if (this.fingerprints.size === 0) return false;
    if (performance.now() > this.until) this.fingerprints.clear();
    return this.fingerprints.has(fingerprintOf(values));
  }

  clear(values: readonly unknown[]): void {
    this.fingerprints.delete(fingerprintOf(values));
  }
}
