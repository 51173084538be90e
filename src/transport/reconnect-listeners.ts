import type { Cancel } from '../platform/clock.js';
import type { Log } from '../platform/log.js';

export class ReconnectListeners {
  private readonly entries = new Set<{ readonly listener: () => void }>();

  constructor(private readonly log: Log) {}

  add(listener: () => void): Cancel {
    const entry = { listener };
    this.entries.add(entry);
    return () => void this.entries.delete(entry);
  }

  notify(): void {
    for (const { listener } of this.entries) {
      try {
        listener();
      } catch (err) {
        this.log.error({ err }, 'a reconnect listener threw');
      }
    }
  }
}
