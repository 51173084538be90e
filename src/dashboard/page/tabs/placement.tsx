import type { JSX } from 'preact';
import type { ClusterReport, MetricsReport, TopologyReport, WorkerReport } from '../../../client/index.js';
import { percent } from '../../../values/quantities.js';
import { showSize } from '../../../values/show-size.js';
import { Empty, loadInWords, optional, Pill, toneOf } from '../parts.js';

interface PlacementProps {
  readonly report: TopologyReport;
  readonly metrics: MetricsReport | undefined;
  readonly cluster: ClusterReport | undefined;
  readonly choose: (component: string) => void;
}

/** Hosts hold workers, workers hold executors, and executors hold tasks. */
export function Placement(props: PlacementProps): JSX.Element {
  const { workers } = props.report;
  if (workers.length === 0) return <Empty>It has no workers.</Empty>;
  return (
    <div class="tiles padded">
      {[...new Set(workers.map(({ supervisor }) => supervisor))].sort().map((id) => (
        <section class="host">
          <h3>
            supervisor {id}
            <span class="faint">{props.cluster?.supervisors.find((own) => own.id === id)?.host}</span>
          </h3>
          {workers
            .filter(({ supervisor }) => supervisor === id)
            .map((worker) => (
              <Worker {...props} worker={worker} />
            ))}
        </section>
      ))}
    </div>
  );
}

function Worker({ worker, metrics, choose }: PlacementProps & { worker: WorkerReport }): JSX.Element {
  const name = `${worker.supervisor}:${worker.slot}`;
  const measured = metrics?.workers.find((own) => own.worker === name);
  const facts = [
    worker.pid === null ? 'starting' : `pid ${worker.pid}`,
    optional(worker.rssBytes, showSize),
    optional(measured?.cpu, (cpu) => `${percent(cpu)} CPU`),
  ];
  return (
    <div class="worker">
      <h3>
        worker {name} {measured?.answered === false && <Pill tone="bad">silent</Pill>}
        <span class="faint">{facts.filter(Boolean).join(' · ')}</span>
      </h3>
      <div class="executors">
        {worker.executors.map(({ component, tasks }) => {
          const load = metrics?.executors.find(({ id }) => id === tasks[0]);
          return (
            <button class={`executor ${load ? toneOf(load) : 'quiet'}`} onClick={() => choose(component)}>
              <span class="line">
                <b>{component}</b>
                {load && <span class="share">{loadInWords(load)}</span>}
              </span>
              <span class="faint">
                {tasks.length === 1 ? 'task' : 'tasks'} {tasks.join(' ')}
              </span>
            </button>
          );
        })}
      </div>
    </div>
  );
}
