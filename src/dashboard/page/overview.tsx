import type { JSX } from 'preact';
import type {
  ClusterReport,
  SupervisorReport,
  TopologySummary,
  UnreadableTopology,
} from '../../client/index.js';
import { counted } from '../../values/quantities.js';
import { showSize } from '../../values/show-size.js';
import { alertsOf } from './alerts.js';
import { ago, Empty, Failure, Pill, rate, Status } from './parts.js';
import { linkTo } from './route.js';
import { useDeadLetterCounts } from './tabs/dead-letters.js';
import { usePoll } from './use-poll.js';
import { useTopology } from './use-topology.js';

const POLL_MS = 3000;
const MAX_FREE_SLOTS_SHOWN = 16;

export function Overview({ cluster }: { cluster: ClusterReport | undefined }): JSX.Element {
  const { value: topologies, error } = usePoll<(TopologySummary | UnreadableTopology)[]>('topologies', 2000);
  const orphans = useDeadLetterCounts()?.filter(({ topology }) =>
    topologies?.every(({ name }) => name !== topology),
  );
  return (
    <>
      <h1>Topologies</h1>
      <section class="card">
        {topologies?.map((summary) =>
          summary.status === 'unreadable' ? (
            <UnreadableRow key={summary.name} {...summary} />
          ) : (
            <TopologyRow key={summary.name} summary={summary} />
          ),
        )}
        {orphans?.map((letters) => (
          <GoneRow key={letters.topology} {...letters} />
        ))}
        {error && <Failure error={error} />}
        {topologies?.length === 0 && !error && (
          <Empty>
            There are no topologies. Start one with <code>natstorm submit FILE</code>.
          </Empty>
        )}
      </section>
      <h1>Hosts</h1>
      <div class="tiles">
        {cluster?.supervisors.map((supervisor) => (
          <Host key={supervisor.id} supervisor={supervisor} />
        ))}
      </div>
      {cluster?.supervisors.length === 0 && (
        <Empty>
          No supervisor is running. Start one with <code>natstorm supervisor</code>.
        </Empty>
      )}
      {cluster?.nimbuses.map(({ host, pid, leading }) => (
        <p class="faint">
          Nimbus on {host}, pid {pid}: {leading ? 'leading' : 'standing by'}
        </p>
      ))}
    </>
  );
}

function TopologyRow({ summary }: { summary: TopologySummary }): JSX.Element {
  const { name, status, workers, wantedWorkers, submittedAt } = summary;
  const view = useTopology(name, POLL_MS);
  const [worst, ...others] = alertsOf(view);
  const spouts = view.metrics?.components.filter(({ kind }) => kind === 'spout');
  return (
    <a class="topology" href={linkTo({ topology: name })}>
      <div>
        <b>{name}</b> <Status status={view.outage ? 'unknown' : status} />
        <p class="faint">
          {workers} of {counted(wantedWorkers, 'worker')} · submitted {ago(submittedAt)}
        </p>
      </div>
      <div class="verdict">
        {worst && (
          <p>
            <Pill tone={worst.tone}>{worst.label}</Pill> {worst.message}
          </p>
        )}
        <p class="row">
          {others.map(({ tone, label }) => (
            <Pill tone={tone}>{label}</Pill>
          ))}
        </p>
      </div>
      {spouts?.every(({ measured }) => measured) && (
        <div class="figure">
          <b>{rate(spouts.reduce((sum, spout) => sum + spout.emittedPerSecond, 0))}</b>
          <span>from spouts</span>
        </div>
      )}
    </a>
  );
}

function GoneRow({ topology, count }: { topology: string; count: number }): JSX.Element {
  return (
    <a class="topology" href={linkTo({ topology })}>
      <div>
        <b>{topology}</b> <Status status="killed" />
      </div>
      <p class="verdict">It has left {counted(count, 'dead letter')}.</p>
    </a>
  );
}

function UnreadableRow({ name, status, note }: UnreadableTopology): JSX.Element {
  return (
    <div class="topology">
      <div>
        <b>{name}</b> <Pill tone="bad">{status}</Pill>
      </div>
      <p class="verdict">{note}</p>
    </div>
  );
}

function Host({ supervisor }: { supervisor: SupervisorReport }): JSX.Element {
  const { id, host, pid, slots, workers, leaving, offer, reserved } = supervisor;
  const free = Array.from({ length: slots }, (_, slot) => slot).filter(
    (slot) => !workers.some((worker) => worker.slot === slot),
  );
  return (
    <section class="card padded">
      <h3>
        {id} {leaving && <Pill tone="warn">leaving</Pill>}
        <span class="faint">
          {workers.length} of {counted(slots, 'slot')} used
        </span>
      </h3>
      <p class="faint">
        {host} · pid {pid}
        {offer &&
          ` · ${reserved?.cpu ?? 0} of ${offer.cpu} CPUs and ${showSize(reserved?.memoryBytes ?? 0)} of ${showSize(offer.memoryBytes)} reserved`}
        {offer?.tags.map((tag) => ` · ${tag}`)}
      </p>
      <div class="slots">
        {workers
          .toSorted((a, b) => a.slot - b.slot)
          .map(({ slot, topology, pid }) => (
            <a href={linkTo({ topology })} title={`${topology}, pid ${pid}`}>
              <small>slot {slot}</small> {topology}
            </a>
          ))}
        {free.slice(0, MAX_FREE_SLOTS_SHOWN).map((slot) => (
          <span>
            <small>slot {slot}</small> free
          </span>
        ))}
      </div>
    </section>
  );
}
