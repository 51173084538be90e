/** The small things that every view is made of. */

import type { ComponentChildren, JSX } from 'preact';
import type { Load, TopologyStatus } from '../../client/index.js';
import { amount, duration, HELD_BACK, percent, SATURATED } from '../../values/quantities.js';
import { BUSY } from '../load.js';
import { serverNow } from './requests.js';

export type Tone = 'good' | 'warn' | 'bad' | 'held' | 'quiet';

const STATUS_TONES: Partial<Record<TopologyStatus | 'unknown', Tone>> = {
  active: 'good',
  completed: 'held',
  failed: 'bad',
  inactive: 'quiet',
  killed: 'quiet',
  unknown: 'quiet',
};

export function toneOf({ busy, blocked }: Load): Tone {
  if (busy >= SATURATED) return 'bad';
  if (busy >= BUSY) return 'warn';
  return blocked >= HELD_BACK ? 'held' : 'good';
}

/** The share of time that gives a load its colour. */
export function loadInWords(load: Load): string {
  return toneOf(load) === 'held' ? `${percent(load.blocked)} blocked` : `${percent(load.busy)} busy`;
}

export function Pill({ tone, children }: { tone: Tone; children: ComponentChildren }): JSX.Element {
  return <span class={`pill ${tone}`}>{children}</span>;
}

export function Status({ status }: { status: TopologyStatus | 'unknown' }): JSX.Element {
  return <Pill tone={STATUS_TONES[status] ?? 'warn'}>{status}</Pill>;
}

export function LoadBar({ load }: { load: Load }): JSX.Element {
  const { busy, blocked, idle } = load;
  return (
    <span class="bar" title={`busy ${percent(busy)}, blocked ${percent(blocked)}, idle ${percent(idle)}`}>
      <i class={toneOf({ ...load, blocked: 0 })} style={{ width: percent(busy) }} />
      <i class="held" style={{ width: percent(blocked) }} />
    </span>
  );
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}

export function Failure({ error }: { error: Error }): JSX.Element {
  return (
    <Empty>
      <Prose text={error.message} />
    </Empty>
  );
}

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => ComponentChildren;
  readonly class?: 'number' | 'wide' | 'text';
}

interface TableProps<Row> {
  readonly rows: readonly Row[] | undefined;
  readonly columns: readonly (Column<Row> | false)[];
  readonly empty: ComponentChildren;
  /** Why the rows cannot be read now. It is shown in their place, since they may be old. */
  readonly error?: Error | undefined;
}

export function Table<Row>({ rows, columns, empty, error }: TableProps<Row>): JSX.Element {
  if (error) return <Failure error={error} />;
  if (!rows?.length) return <Empty>{rows ? empty : 'Loading…'}</Empty>;
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="scroll">
      <table>
        <thead hidden={shown.every(({ title }) => title === '')}>
          <tr>
            {shown.map((column) => (
              <th class={column.class}>{column.title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {shown.map((column) => (
                <td class={column.class} data-title={column.title}>
                  {column.cell(row) ?? <span class="faint">–</span>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The commands and names that a message puts in double quotes are shown as code. */
export function Prose({ text }: { text: string }): JSX.Element {
  return <>{text.split(/"([^"]+)"/).map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>;
}

export function Time({ at }: { at: number }): JSX.Element {
  const date = new Date(at);
  const today = date.toDateString() === new Date(serverNow()).toDateString();
  const options = { hour12: false, timeStyle: 'medium', dateStyle: today ? undefined : 'medium' } as const;
  return <time title={date.toJSON()}>{date.toLocaleString(undefined, options)}</time>;
}

export function ago(at: number): string {
  const ms = Math.max(1000, serverNow() - at);
  const unit = [86_400_000, 3_600_000, 60_000, 1000].find((length) => ms >= length)!;
  return `${duration(ms - (ms % unit))} ago`;
}

export function rate(perSecond: number): string {
  return `${amount(perSecond)}/s`;
}

export function optional<T, Shown>(value: T | undefined, show: (value: T) => Shown): Shown | undefined {
  return value === undefined ? undefined : show(value);
}
