import type { JSX } from 'preact';
import type { DeadLetter, ReplayResult } from '../../../client/index.js';
import { counted } from '../../../values/quantities.js';
import { describeReplayFailure } from '../../../client/outcomes.js';
import { CommandButton } from '../command-button.js';
import type { Outcome } from '../command-dialog.js';
import { Table, Time } from '../parts.js';
import { usePoll } from '../use-poll.js';

const LETTERS_SHOWN = 100;

interface DeadLettersProps {
  readonly topology: string;
  readonly count: number;
  /** Only an active topology can take them again. */
  readonly active: boolean;
}

/** It lists every letter's key, so it is asked for seldom. */
export function useDeadLetterCounts(): readonly { topology: string; count: number }[] | undefined {
  return usePoll<{ topology: string; count: number }[]>('dead-letters', 10_000).value;
}

export function DeadLetters({ topology, count, active }: DeadLettersProps): JSX.Element {
  const path = `topologies/${topology}/dead-letters`;
  const { value: letters, error } = usePoll<DeadLetter[]>(`${path}?limit=${LETTERS_SHOWN}`, 2000);
  const shown = letters?.length ?? 0;
  return (
    <>
      {shown > 0 && (
        <div class="toolbar">
          <span class="faint">
            {shown < count ? `The oldest ${shown} of ${count} dead letters` : counted(shown, 'dead letter')}
            {!active && '. To replay them, the topology must be active.'}
          </span>
          {active && (
            <CommandButton
              label="Replay"
              title={`Replay the dead letters of ${topology}`}
              path={`${path}/replay`}
              outcome={replayed}
            >
              <p>Each goes to its bolt again, and is removed once it has been processed.</p>
            </CommandButton>
          )}
          <CommandButton
            danger
            label="Purge"
            title={`Purge the dead letters of ${topology}`}
            path={`${path}/purge`}
            outcome={({ purged }: { purged: number }) => ({ tone: 'good', message: `removed ${purged}` })}
          >
            <p>All are removed for good, with any that have come since this list was read.</p>
          </CommandButton>
        </div>
      )}
      <Table
        rows={letters}
        error={error}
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

function replayed(result: ReplayResult): Outcome {
  const failure = describeReplayFailure(result);
  const message = `replayed ${result.replayed}`;
  return failure ? { tone: 'warn', message: `${message}; ${failure}` } : { tone: 'good', message };
}
