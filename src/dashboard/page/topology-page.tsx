import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ClusterReport, ComponentMetrics } from '../../client/index.js';
import { counted } from '../../values/quantities.js';
import { AlertRow, alertsOf, type Alert } from './alerts.js';
import { Commands } from './commands.js';
import { Graph } from './graph.js';
import { Inspector } from './inspector.js';
import { ago, Empty, Failure, Pill, Status } from './parts.js';
import { show, type Route } from './route.js';
import { SkipButton } from './skip-button.js';
import { TabCard, type Tab } from './tab-card.js';
import { Checkpoints } from './tabs/checkpoints.js';
import { DeadLetters, useDeadLetterCounts } from './tabs/dead-letters.js';
import { Errors } from './tabs/errors.js';
import { EventTime } from './tabs/event-time.js';
import { Logs } from './tabs/logs.js';
import { ComponentTable, TaskTable } from './tabs/measures.js';
import { Placement } from './tabs/placement.js';
import { Scaling } from './tabs/scaling.js';
import { Settings } from './tabs/settings.js';
import { State } from './tabs/state.js';
import { Tap } from './tabs/tap.js';
import { useTopology } from './use-topology.js';

const ALERTS_SHOWN = 4;

interface PageProps {
  readonly name: string;
  readonly route: Route;
  readonly cluster: ClusterReport | undefined;
}

export function TopologyPage({ name, route, cluster }: PageProps): JSX.Element {
  const view = useTopology(name, 1000, route.tab === 'Tasks' ? route.component : undefined);
  const { report, metrics, errors, outage } = view;
  const alerts = alertsOf(view);
  const components = metrics?.components ?? [];
  const named = (wanted?: string): ComponentMetrics | undefined =>
    components.find((own) => own.name === wanted);
  // Until the operator chooses, the component with the worst news is shown.
  const selected =
    named(route.component) ?? named(alerts.find(({ component }) => component)?.component) ?? components[0];
  const choose = (component: string): void => show({ component });
  useEffect(() => {
    // These tabs are about one component, which must not change under the operator's eyes.
    if (selected && selected.name !== route.component && (route.tab === 'Tasks' || route.tab === 'Tap'))
      show({ component: selected.name });
  }, [selected?.name, route]);
  if (outage?.status === 404) return <Remains name={name} tab={route.tab} />;
  if (!report) return outage ? <Failure error={outage} /> : <Empty>Loading…</Empty>;

  const tabs: Record<string, Tab> = {
    Components: { body: <ComponentTable components={metrics?.components} choose={choose} /> },
    Tasks: { body: selected && <TaskTable component={selected} tasks={metrics!.tasks} /> },
    Placement: { body: <Placement {...{ report, metrics, cluster, choose }} /> },
    Scaling: { body: <Scaling report={report} advice={outage ? undefined : metrics?.scaling} /> },
    Errors: { count: errors?.length, body: <Errors errors={errors} /> },
    'Dead letters': {
      count: report.deadLetters,
      body: <DeadLetters topology={name} count={report.deadLetters} active={report.status === 'active'} />,
    },
    'Event time': { body: <EventTime topology={name} /> },
    State: { body: metrics && <State topology={name} components={components} /> },
    Checkpoints: { body: <Checkpoints report={report} /> },
    Logs: { body: <Logs topology={name} report={report} /> },
    Tap: { body: selected && <Tap key={selected.name} topology={name} component={selected} /> },
    Settings: { body: <Settings report={report} /> },
  };

  return (
    <>
      <div class="title">
        <h1>{name}</h1>
        <Status status={outage ? 'unknown' : report.status} />
        <span class="faint">
          {report.guarantee} · {counted(report.workers.length, 'worker')}
          {report.autoscale && `, autoscaled from ${report.autoscale.min} to ${report.autoscale.max}`} ·
          submitted {ago(report.submittedAt)}
        </span>
        <Commands report={report} />
      </div>
      <Alerts topology={name} alerts={alerts} />
      {selected && <Graph {...{ components, alerts, choose }} selected={selected.name} />}
      {selected && report.workers.length > 0 && <Inspector topology={name} component={selected} />}
      <TabCard tabs={tabs} wanted={route.tab} />
    </>
  );
}

/** Dead letters and logs belong to a name, and outlive its topology. */
function Remains({ name, tab }: { name: string; tab: string | undefined }): JSX.Element {
  const count = useDeadLetterCounts()?.find(({ topology }) => topology === name)?.count ?? 0;
  const tabs = {
    'Dead letters': { body: <DeadLetters topology={name} count={count} active={false} /> },
    Logs: { body: <Logs topology={name} /> },
  };
  return (
    <>
      <div class="title">
        <h1>{name}</h1>
        <Pill tone="quiet">gone</Pill>
        <span class="faint">There is no such topology now. This is what is left under its name.</span>
        <a class="ink accent" href="#/">
          All topologies
        </a>
      </div>
      <TabCard tabs={tabs} wanted={tab} />
    </>
  );
}

function Alerts({ topology, alerts }: { topology: string; alerts: readonly Alert[] }): JSX.Element {
  const [all, showAll] = useState(false);
  const shown = all || alerts.length <= ALERTS_SHOWN + 1 ? alerts : alerts.slice(0, ALERTS_SHOWN);
  return (
    <section class="alerts" aria-label="Alerts">
      {shown.map((alert) => (
        <AlertRow
          key={alert.stuck?.key ?? `${alert.label} ${alert.component ?? alert.message}`}
          alert={alert}
        >
          <Remedy alert={alert} topology={topology} />
        </AlertRow>
      ))}
      {shown.length < alerts.length && (
        <button onClick={() => showAll(true)}>Show {alerts.length - shown.length} more</button>
      )}
    </section>
  );
}

function Remedy({
  alert: { remedy, stuck },
  topology,
}: {
  alert: Alert;
  topology: string;
}): JSX.Element | null {
  if (!remedy) return null;
  if (remedy === 'skip') return <SkipButton topology={topology} group={stuck!} />;
  const open = (): void => {
    show({ tab: remedy });
    document.querySelector('.tabs')!.scrollIntoView({ block: 'nearest' });
  };
  return <button onClick={open}>Show</button>;
}
