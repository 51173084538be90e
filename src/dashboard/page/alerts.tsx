import type { ComponentChildren, JSX } from 'preact';
import type { ErrorReport, Finding } from '../../client/index.js';
import { amount, counted } from '../../values/quantities.js';
import { groupStuck, type StuckGroup } from '../../client/stuck-groups.js';
import { describeReport } from '../../values/report-line.js';
import { ago, Prose, type Tone } from './parts.js';
import { serverNow } from './requests.js';
import type { TopologyView } from './use-topology.js';

const RECENT_MS = 60_000;
const FINDINGS: Record<Finding['kind'], Pick<Alert, 'tone' | 'label' | 'remedy'>> = {
  bottleneck: { tone: 'bad', label: 'Bottleneck' },
  silence: { tone: 'bad', label: 'Silent' },
  skew: { tone: 'warn', label: 'Key skew' },
  waiting: { tone: 'held', label: 'Waiting', remedy: 'Event time' },
  late: { tone: 'warn', label: 'Late', remedy: 'Event time' },
  ahead: { tone: 'warn', label: 'Ahead', remedy: 'Event time' },
};
const HEALTHY: Alert = { tone: 'good', label: 'Healthy', message: 'the bolts keep up with the spouts' };
const MEASURING: Alert = {
  tone: 'quiet',
  label: 'Measuring',
  message: 'it takes a few steady seconds to tell whether the bolts keep up',
};

export interface Alert {
  readonly tone: Tone;
  readonly label: string;
  readonly message: string;
  readonly advice?: string | undefined;
  /** Users' data, shown as it is. */
  readonly tuple?: string | undefined;
  readonly component?: string | undefined;
  readonly stuck?: StuckGroup | undefined;
  /** What the operator can do about it on this page. */
  readonly remedy?: 'skip' | 'Errors' | 'Dead letters' | 'Event time' | 'Scaling' | undefined;
}

/** All that an operator should know of a topology, the worst first. */
export function alertsOf({ report, metrics, errors, outage }: TopologyView): Alert[] {
  if (outage) return [{ tone: 'bad', label: 'Unknown', message: `it cannot be read: ${outage.message}` }];
  if (!report || !errors) return [];
  const { status, failure, note, deadLetters, autoscale } = report;
  const stuck = groupStuck(report.stuck);
  const recent = errors.filter(({ at }) => serverNow() - at < RECENT_MS);
  // A later error must not hide a crash.
  const latest = [
    recent.findLast(({ crashed }) => crashed),
    recent.findLast(
      ({ crashed, component }) => !crashed && !stuck.some((call) => call.component === component),
    ),
  ].filter((error) => error !== undefined);
  const alerts: Alert[] = [];
  if (failure) alerts.push({ tone: 'bad', label: 'Failed', ...about(failure), remedy: 'Errors' });
  for (const call of stuck) {
    const { message, ...rest } = about(call);
    const others = call.members.length - 1;
    alerts.push({
      tone: 'bad',
      label: 'Stuck',
      ...rest,
      message: others > 0 ? `${message}, and ${others} more like it` : message,
      stuck: call,
      advice: `${counted(call.attempts, 'attempt')}, the first ${ago(call.since)}; ${call.waysOut}`,
      remedy: call.tuple !== undefined ? 'skip' : 'Errors',
    });
  }
  // The figures come by another request, and also show calls that fail without staying stuck.
  for (const { name: component, stuck: retrying, failuresPerSecond } of metrics?.components ?? []) {
    if ([...latest, ...stuck].some((told) => told.component === component)) continue;
    if (!retrying && failuresPerSecond === 0) continue;
    const message = `${component}: ${retrying ? 'a call is being retried' : `${amount(failuresPerSecond)} calls a second fail`}`;
    alerts.push({ tone: 'warn', label: 'Failing', message, component, remedy: 'Errors' });
  }
  for (const error of failure ? [] : latest) {
    alerts.push({
      tone: error.crashed ? 'bad' : 'warn',
      label: error.crashed ? 'Crash' : 'Error',
      ...about(error),
      tuple: undefined,
      advice: `${counted(error.count, 'time')}, last ${ago(error.at)}${error.worker ? `, in worker ${error.worker}` : ''}`,
      remedy: 'Errors',
    });
  }
  for (const { kind, message, advice, component } of metrics?.findings ?? []) {
    if (stuck.some((call) => call.component === component)) continue;
    // While workers come and go, the status says so.
    if (kind === 'silence' && status !== 'active' && status !== 'inactive') continue;
    alerts.push({ ...FINDINGS[kind], message, advice, component });
  }
  if (note) alerts.push({ tone: status === 'waiting' ? 'bad' : 'warn', label: 'Note', message: note });
  if (autoscale?.limit)
    alerts.push({ tone: 'warn', label: 'Scaling', message: autoscale.limit, remedy: 'Scaling' });
  for (const message of report.storageWarnings) alerts.push({ tone: 'warn', label: 'Storage', message });
  if (deadLetters > 0) {
    const message = `${counted(deadLetters, 'tuple')} could not be processed`;
    alerts.push({ tone: 'warn', label: 'Dead letters', message, remedy: 'Dead letters' });
  }
  if (alerts.length === 0 && status === 'active' && metrics) return [metrics.settling ? MEASURING : HEALTHY];
  return alerts.sort((a, b) => Number(b.tone === 'bad') - Number(a.tone === 'bad'));
}

function about(report: ErrorReport): Pick<Alert, 'message' | 'component' | 'tuple'> {
  return { message: describeReport(report), component: report.component, tuple: report.tuple };
}

export function AlertRow({ alert, children }: { alert: Alert; children?: ComponentChildren }): JSX.Element {
  const { tone, label, message, tuple, advice } = alert;
  return (
    <div class={`alert ${tone}`}>
      <span class="label">{label}</span>
      <div>
        <p class="message">{message}</p>
        {tuple && <code class="tuple">{tuple}</code>}
        {advice && (
          <p class="advice">
            <Prose text={advice} />
          </p>
        )}
      </div>
      {children}
    </div>
  );
}
