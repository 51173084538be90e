import type { JSX } from 'preact';
import type { ComponentMetrics, OwnMetric } from '../../client/index.js';
import { amount, counted, duration, percent } from '../../values/quantities.js';
import { showSize } from '../../values/show-size.js';
import type { HistoryReport, SeriesName } from '../history.js';
import { Chart, type Series } from './chart.js';
import { optional, rate, Time } from './parts.js';
import { usePoll } from './use-poll.js';

/** One component, closely. */
export function Inspector({
  topology,
  component,
}: {
  topology: string;
  component: ComponentMetrics;
}): JSX.Element {
  const { name, kind, executors, tasks, measured } = component;
  const { queued, pending, lag, watermark, stateBytes, failures, own } = component;
  const { value: history, error } = usePoll<HistoryReport>(
    `topologies/${topology}/history?component=${name}`,
    1000,
  );
  const times = history?.times.map((at) => at / 1000) ?? [];
  const line = (label: string, colour: Series['colour'], series: SeriesName): Series => ({
    label,
    colour,
    values: history?.series[series] ?? [],
  });
  const chart = (
    title: string,
    show: (value: number) => string,
    series: Series[],
    most?: number,
  ): JSX.Element => <Chart {...{ title, times, show, series, most }} live={measured && !error} />;
  const isBolt = kind === 'bolt';
  // Under checkpoints, a spout's tuples are not followed to their end.
  const hasLatency = isBolt || history?.series.p50Ms.some((ms) => ms !== null);
  const facts = [
    ['queued', isBolt ? amount(queued) : undefined],
    ['in flight', pending > 0 ? amount(pending) : undefined],
    ['source lag', optional(lag, amount)],
    ['watermark', optional(watermark, (at) => <Time at={at} />)],
    ['late', component.late ? amount(component.late) : undefined],
    ['too far ahead', component.ahead ? amount(component.ahead) : undefined],
    ['state', optional(stateBytes, showSize)],
    ...Object.entries(failures).map(
      ([cause, count]) =>
        [cause === 'timedOut' ? 'timed out' : cause, count > 0 ? amount(count) : undefined] as const,
    ),
    ...component.steps.map(({ name, perSecond }) => [`.${name}`, rate(perSecond)] as const),
    ...own.map((metric) => [metric.name, ownValue(metric)] as const),
  ] as const;

  return (
    <section class="card padded" aria-label="Charts">
      <div class="title">
        <h2>{name}</h2>
        <span class="faint">
          {kind} · {counted(executors, 'executor')} · {counted(tasks, 'task')}
        </span>
        <dl class="facts">
          {facts.map(
            ([term, value]) =>
              measured &&
              value !== undefined && (
                <div>
                  <dt>{term}</dt>
                  <dd>{value}</dd>
                </div>
              ),
          )}
        </dl>
      </div>
      <div class="charts">
        {chart('Tuples a second', amount, [
          ...(isBolt ? [line('in', 'accent', 'executedPerSecond')] : []),
          line('out', isBolt ? 'good' : 'accent', 'emittedPerSecond'),
          line('failures', 'bad', 'failuresPerSecond'),
        ])}
        {hasLatency &&
          chart(isBolt ? 'Time in execute' : 'From emit to done', duration, [
            line('p50', 'accent', 'p50Ms'),
            line('p99', 'warn', 'p99Ms'),
          ])}
        {chart(
          'Share of time',
          percent,
          [line('busy', 'warn', 'busy'), line('blocked', 'held', 'blocked')],
          1,
        )}
        {lag !== undefined && chart('Source lag', amount, [line('unread', 'accent', 'lag')])}
        {watermark !== undefined &&
          chart('Watermark', duration, [line('behind the clock', 'accent', 'behindMs')])}
        {stateBytes !== undefined && chart('State', showSize, [line('stored', 'accent', 'stateBytes')])}
      </div>
    </section>
  );
}

function ownValue(metric: OwnMetric): string {
  if (metric.kind === 'gauge') return amount(metric.value);
  if (metric.kind === 'counter') return `${amount(metric.value)} (${rate(metric.perSecond)})`;
  return metric.values ? `p50 ${amount(metric.values.p50)}, p99 ${amount(metric.values.p99)}` : '–';
}
