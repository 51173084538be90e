import type { Client } from '../client/client.js';
import type { Finding } from '../cluster/metrics/diagnosis.js';
import { diagnoseTime } from '../cluster/metrics/time-diagnosis.js';
import { metricsBetween } from '../cluster/metrics/report.js';
import { sleep, systemClock } from '../platform/clock.js';
import { notify } from './terminal.js';

const READ_EVERY_MS = 1000;
const FIRST_GAP_MS = 5000;

/** Picks the findings to print. One that keeps changing, such as a count, is told again after ever longer gaps. */
export class TimeNotices {
  private readonly told = new Map<string, { message: string; at: number; gapMs: number }>();

  due(findings: readonly Finding[], now: number): Finding[] {
    return findings.filter(({ kind, component, message }) => {
      const key = `${kind} ${component}`;
      const last = this.told.get(key);
      if (last && (last.message === message || now < last.at + last.gapMs)) return false;
      this.told.set(key, { message, at: now, gapMs: last ? 2 * last.gapMs : FIRST_GAP_MS });
      return true;
    });
  }
}

/** Says what `status` would about event time, until the signal is aborted. */
export async function tellOfTime(client: Client, name: string, signal: AbortSignal): Promise<void> {
  const notices = new TimeNotices();
  // Each reading serves two windows, since reading all tasks takes milliseconds from the tuples.
  for (let earlier = await client.totals(name); !signal.aborted;) {
    await sleep(systemClock, READ_EVERY_MS);
    const later = await client.totals(name);
    const report = metricsBetween(earlier, later);
    earlier = later;
    for (const { message, advice } of signal.aborted ? [] : notices.due(diagnoseTime(report), report.at))
      [message, `  ${advice}`].forEach(notify);
  }
}
