import { fstatSync } from 'node:fs';
import { isatty } from 'node:tty';
import type { Client } from '../client/client.js';
import { amount, counted } from '../values/quantities.js';
import type { Totals } from '../cluster/metrics/totals.js';
import { sleep, systemClock } from '../platform/clock.js';
import { clearProgress, showProgress } from './terminal.js';

const REDRAW_MS = 500;
const BAR_CELLS = 16;
/** Rates, and so the time left, are taken over this many readings. */
const READINGS_KEPT = 10;

interface Reading {
  readonly at: number;
  readonly read: number;
  /** Of the spout that has the most to go. Undefined unless every spout knows its own. */
  readonly share: number | undefined;
}

/** Turns a topology's running totals into the line that `run` keeps on the terminal. */
export class ProgressLine {
  private readings: Reading[] = [];

  next(totals: Totals, deadLetters: number): string {
    const { name, status, stuck } = totals;
    const now = readingOf(totals);
    // A rollback takes the share back, and a new worker its count too.
    const isBefore = ({ read, share }: Reading): boolean =>
      read <= now.read && (now.share === undefined || (share !== undefined && share <= now.share));
    this.readings = [...this.readings.filter(isBefore), now].slice(-READINGS_KEPT);
    const first = this.readings[0]!;
    const seconds = (now.at - first.at) / 1000;
    const { read, share } = now;
    const gained = share === undefined ? 0 : share - first.share!;

    const facts = [
      name,
      share !== undefined && bar(share),
      status !== 'active' && status,
      stuck.length > 0 && `stuck in ${stuck.join(', ')}`,
      deadLetters > 0 && counted(deadLetters, 'dead letter'),
      `${amount(read)} read`,
      share === 1 ? 'finishing' : read > 0 && seconds > 0 && `${amount((read - first.read) / seconds)}/s`,
      gained > 0 && share! < 1 && `${roughly((seconds * (1 - share!)) / gained)} left`,
    ];
    return facts.filter(Boolean).join('  ');
  }
}

/** Not where the output is piped: the program that reads it, such as a pager, may be writing to the same terminal. */
export function canShowProgress(): boolean {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb') return false;
  const output = fstatSync(1);
  return !output.isFIFO() && !output.isSocket();
}

/** Redraws the line until the signal is aborted. */
export async function showRunProgress(
  client: Client,
  name: string,
  deadLetters: () => number,
  signal: AbortSignal,
): Promise<void> {
  const line = new ProgressLine();
  signal.addEventListener('abort', clearProgress);
  while (!signal.aborted) {
    await sleep(systemClock, REDRAW_MS);
    // There is no record before the submit, and whatever else goes wrong is the run's to report.
    const totals = await client.totals(name).catch(() => undefined);
    if (isTyping()) clearProgress();
    else if (totals && !signal.aborted) showProgress(line.next(totals, deadLetters()));
  }
}

/** Whether the topology reads what is typed at the terminal. */
function isTyping(): boolean {
  return isatty(0) && process.stdin.readableFlowing !== null;
}

function readingOf({ at, components, workers }: Totals): Reading {
  const tasks = workers.flatMap((worker) => worker.tasks);
  let read = 0;
  const shares = components
    .filter(({ kind }) => kind === 'spout')
    .map(({ name }) => {
      const own = tasks.filter(({ component }) => component === name);
      for (const { emitted } of own) read += emitted;
      return own.reduce((sum, { progress = NaN }) => sum + progress, 0) / own.length;
    });
  const share = Math.max(0, Math.min(1, ...shares));
  return { at, read, share: Number.isNaN(share) ? undefined : share };
}

function bar(share: number): string {
  const cells = '#'.repeat(Math.floor(share * BAR_CELLS)).padEnd(BAR_CELLS, '-');
  return `[${cells}] ${Math.floor(share * 100)}%`;
}

function roughly(seconds: number): string {
  if (seconds < 100) return `${Math.ceil(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
