import { setTimeout as sleep } from 'node:timers/promises';
import { metricsBetween, type Client, type MetricsReport, type Totals } from '../client/index.js';

/** However many are watching, workers are asked no more often. */
const FRESH_MS = 800;
const WINDOW_MS = 3500;
const FORGET_MS = 15_000;
const FIRST_WINDOW_MS = 500;

interface Watch {
  /** Oldest first. */
  readonly readings: Totals[];
  readonly report: Promise<MetricsReport>;
  readonly forget: NodeJS.Timeout;
  staleAt: number;
}

/** Keeps the last readings of the topologies that are being watched, so that a request for rates need not wait. */
export class RecentMetrics {
  private readonly watches = new Map<string, Watch>();

  constructor(private readonly client: Client) {}

  of(name: string): Promise<MetricsReport> {
    const last = this.watches.get(name);
    if (last && performance.now() < last.staleAt) return last.report;
    clearTimeout(last?.forget);
    const readings = last?.readings ?? [];
    const forget = setTimeout(() => this.watches.delete(name), FORGET_MS).unref();
    const report = this.measure(name, readings).finally(() => (watch.staleAt = performance.now() + FRESH_MS));
    const watch: Watch = { readings, report, forget, staleAt: Infinity };
    this.watches.set(name, watch);
    return report;
  }

  private async measure(name: string, readings: Totals[]): Promise<MetricsReport> {
    if (readings.length === 0) {
      readings.push(await this.client.totals(name));
      await sleep(FIRST_WINDOW_MS);
    }
    const latest = await this.client.totals(name);
    while (readings.length > 1 && latest.at - readings[0]!.at > WINDOW_MS) readings.shift();
    readings.push(latest);
    return metricsBetween(readings[0]!, latest);
  }
}
