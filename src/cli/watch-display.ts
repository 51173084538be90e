/** Metrics, logs and tapped tuples, as lines for people. */

import { DEFAULT_STREAM } from '../api/graph.js';
import { toJson } from '../values/json.js';
import type { LogLine } from '../client/log-line.js';
import { amount, duration, percent } from '../values/quantities.js';
import { showSize } from '../values/show-size.js';
import type { ComponentMetrics, OwnMetric } from '../cluster/metrics/measurements.js';
import type { MetricsReport } from '../cluster/metrics/report.js';
import type { TappedTuple } from '../cluster/messages/watch.js';
import { table } from './table.js';

export function findingLines({ findings }: MetricsReport, flowing: boolean): string[] {
  const lines = findings.flatMap(({ message, advice }) => [message, `  ${advice}`]);
  const limited = findings.some(({ kind }) => kind === 'bottleneck' || kind === 'silence');
  return limited || !flowing
    ? lines
    : ['there is no bottleneck: the bolts keep up with the spouts', ...lines];
}

export function scalingLines(
  { scaling: { message, command } }: MetricsReport,
  autoscaled: boolean,
): string[] {
  return [`scaling advice: ${message}`, ...(command && !autoscaled ? [`  ${command}`] : [])];
}

export function loadLines({ components }: MetricsReport): string[] {
  const measured = components.filter((own) => own.measured);
  if (measured.length === 0) return [];
  const rows = measured.flatMap((own) => [
    [
      own.name,
      own.kind === 'bolt' ? amount(own.executedPerSecond) : '-',
      amount(own.emittedPerSecond),
      own.latencyMs ? duration(own.latencyMs.p50) : '-',
      own.latencyMs ? duration(own.latencyMs.p99) : '-',
      own.kind === 'bolt' ? own.queued : '-',
      percent(own.busy),
      percent(own.blocked),
      otherMeasures(own).join(', '),
    ],
    ...own.steps.map(({ name, perSecond }) => [`  .${name}`, '', amount(perSecond), '', '', '', '', '', '']),
  ]);
  return ['', ...table(['COMPONENT', 'IN/S', 'OUT/S', 'P50', 'P99', 'QUEUED', 'BUSY', 'BLOCKED', ''], rows)];
}

export function stateSizeLines({ components }: MetricsReport): string[] {
  const rows = components.flatMap(({ name, state }) => {
    if (!state?.keys) return [];
    const { keys, memoryBytes, diskBytes, cacheHits } = state;
    return [
      [
        name,
        amount(keys),
        showSize(memoryBytes),
        showSize(diskBytes),
        cacheHits === undefined ? '-' : percent(cacheHits),
      ],
    ];
  });
  return rows.length > 0 ? ['', ...table(['STATE', 'KEYS', 'IN MEMORY', 'ON DISK', 'CACHE HITS'], rows)] : [];
}

/** A message's further lines are indented, so that none can pass for a line of the log. */
export function logLines({
  at,
  level,
  topology,
  worker,
  component,
  task,
  message,
  details,
}: LogLine): string[] {
  const { stack, ...rest } = details;
  const author = component === undefined ? [] : [task === undefined ? component : `${component}[${task}]`];
  const source = [new Date(at).toISOString(), level.toUpperCase().padEnd(5), topology, worker, ...author];
  const shown = Object.entries(typeof stack === 'string' ? rest : details).map(
    ([name, value]) => ` ${name}=${toJson(value)}`,
  );
  const text = [message + shown.join(''), ...(typeof stack === 'string' ? [stack] : [])].join('\n');
  const [first, ...further] = text.replaceAll('\t', '  ').split(/\r?\n/);
  return [`${source.join(' ')}  ${first}`, ...further.map((line) => `    ${line}`)];
}

export function tappedLine({ at, component, step, task, from, stream, tuple, preview }: TappedTuple): string {
  const place = step === undefined ? component : `${component}.${step}`;
  const origin = from === component ? '' : ` from ${from}`;
  // A flow names the stream for the component that it leads to, which tells the reader nothing.
  const named = stream === DEFAULT_STREAM || stream === `to-${component}` ? '' : ` on ${stream}`;
  return `${new Date(at).toISOString()} ${place}[${task}]${origin}${named}  ${preview ?? toJson(tuple)}`;
}

function otherMeasures({ lag, watermark, late, ahead, failures, own }: ComponentMetrics): string[] {
  return [
    ...(lag === undefined ? [] : [`lag ${amount(lag)}`]),
    ...(watermark === undefined ? [] : [`watermark ${new Date(watermark).toJSON()}`]),
    ...Object.entries({ late: late ?? 0, ahead, ...failures }).flatMap(([cause, count]) =>
      count > 0 ? `${cause} ${count}` : [],
    ),
    ...own.map((metric) => `${metric.name} ${ownValue(metric)}`),
  ];
}

function ownValue(metric: OwnMetric): string {
  if (metric.kind !== 'histogram') return amount(metric.value);
  return metric.values ? `p50 ${amount(metric.values.p50)}` : '-';
}
