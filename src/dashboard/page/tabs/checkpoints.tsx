import type { JSX } from 'preact';
import type { TopologyReport } from '../../../client/index.js';
import { duration } from '../../../values/quantities.js';
import { showSize } from '../../../values/show-size.js';
import type { HistoryReport } from '../../history.js';
import { Empty, optional, Table, Time } from '../parts.js';
import { usePoll } from '../use-poll.js';

export function Checkpoints({ report: { name, guarantee } }: { report: TopologyReport }): JSX.Element {
  const { value: history, error } = usePoll<HistoryReport>(`topologies/${name}/history`, 1000);
  if (guarantee !== 'exactly-once') return <Empty>It keeps no state, so it takes no checkpoints.</Empty>;
  return (
    <>
      <p class="toolbar faint">
        Each of these was committed: one that fails is tried again under its number. A range shows its last;
        the others changed nothing, or came between two measurements.
      </p>
      <Table
        rows={history?.checkpoints}
        error={error}
        empty="It has yet to take a checkpoint."
        columns={[
          {
            title: 'Checkpoints',
            cell: ({ first, number }) => (first < number ? `${first}–${number}` : number),
          },
          { title: 'Taken', cell: ({ at }) => <Time at={at} /> },
          { title: 'Took', class: 'number', cell: ({ tookMs }) => optional(tookMs, duration) },
          { title: 'Wrote', class: 'number', cell: ({ bytes }) => optional(bytes, showSize) },
        ]}
      />
    </>
  );
}
