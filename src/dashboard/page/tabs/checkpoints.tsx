import type { JSX } from 'preact';
import type { CheckpointReport, ComponentMetrics, TopologyReport } from '../../../client/index.js';
import { duration, showSize } from '../../../client/metrics/quantities.js';
import { Empty, optional, Table, Time } from '../parts.js';

interface CheckpointsProps {
  readonly report: TopologyReport;
  readonly components: readonly ComponentMetrics[];
  readonly seen: readonly CheckpointReport[];
}

export function Checkpoints({ report: { guarantee }, components, seen }: CheckpointsProps): JSX.Element {
  if (guarantee !== 'exactly-once') return <Empty>It keeps no state, so it takes no checkpoints.</Empty>;
  return (
    <div class="halves">
      <Table
        rows={seen}
        empty="It has yet to take a checkpoint."
        columns={[
          { title: 'Checkpoint', cell: ({ number }) => number },
          { title: 'Taken', cell: ({ at }) => <Time at={at} /> },
          { title: 'Took', class: 'number', cell: ({ tookMs }) => optional(tookMs, duration) },
          { title: 'Wrote', class: 'number', cell: ({ bytes }) => optional(bytes, showSize) },
        ]}
      />
      <Table
        rows={components.filter(({ stateful }) => stateful)}
        empty="No bolt keeps state."
        columns={[
          { title: 'Stateful bolt', cell: ({ name }) => name },
          {
            title: 'Stored state',
            class: 'number',
            cell: ({ stateBytes }) => optional(stateBytes, showSize),
          },
          {
            title: 'Watermark',
            class: 'number',
            cell: (own) => optional(own.watermark, (at) => <Time at={at} />),
          },
        ]}
      />
    </div>
  );
}
