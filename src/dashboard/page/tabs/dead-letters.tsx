import type { JSX } from 'preact';
import type { DeadLetter, ReplayResult, TopologyReport } from '../../../client/index.js';
import { counted } from '../../../client/metrics/quantities.js';
import { describeReplayFailure } from '../../../client/outcomes.js';
import { CommandButton } from '../command-button.js';
import { Table, Time } from '../parts.js';
import { usePoll } from '../use-poll.js';

export function DeadLetters({ report: { name, deadLetters } }: { report: TopologyReport }): JSX.Element {
  const path = `topologies/${name}/dead-letters`;
  const letters = usePoll<DeadLetter[]>(path, 3000).value;
  const all = counted(deadLetters, 'dead letter');
  const offered = deadLetters > 0;
  const replayed = (result: ReplayResult): void => {
    const failure = describeReplayFailure(result);
    if (failure) throw new Error(`Replayed ${result.replayed}; ${failure}`);
  };
  return (
    <>
      <div class="toolbar">
        <span class="faint">
          {letters && letters.length < deadLetters
            ? `The oldest ${letters.length} of ${all}`
            : offered && all}
        </span>
        <CommandButton
          {...{ offered }}
          label="Replay"
          title={`Replay ${all}?`}
          path={`${path}/replay`}
          done={replayed}
        >
          <p>Each goes to its bolt again, and is removed once it has been processed.</p>
        </CommandButton>
        <CommandButton {...{ offered }} danger label="Purge" title={`Purge ${all}?`} path={`${path}/purge`}>
          <p>They are removed for good.</p>
        </CommandButton>
      </div>
      <Table
        rows={letters}
        empty="There are no dead letters."
        columns={[
          { title: 'Time', cell: ({ at }) => <Time at={at} /> },
          { title: 'Component', cell: ({ component }) => component },
          {
            title: 'Tuple',
            class: 'text',
            cell: ({ tuple }) => <code class="tuple">{JSON.stringify(tuple)}</code>,
          },
          { title: 'Why', class: 'text', cell: ({ error }) => error },
        ]}
      />
    </>
  );
}
