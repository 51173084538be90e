import type { JSX, TargetedSubmitEvent } from 'preact';
import { useState } from 'preact/hooks';
import type { ComponentMetrics, StateReport } from '../../../client/index.js';
import { amount, percent } from '../../../values/quantities.js';
import { showSize } from '../../../values/show-size.js';
import { Empty, Failure, optional, Table, Time, type Column } from '../parts.js';
import { request } from '../requests.js';

interface StateProps {
  readonly topology: string;
  readonly components: readonly ComponentMetrics[];
}

export function State({ topology, components }: StateProps): JSX.Element {
  const stateful = components.filter((own) => own.stateful);
  const figure = (
    title: string,
    cell: (own: ComponentMetrics) => string | undefined,
  ): Column<ComponentMetrics> => ({
    title,
    class: 'number',
    cell: (own) => (own.measured ? cell(own) : undefined),
  });
  if (stateful.length === 0) return <Empty>No bolt keeps state.</Empty>;
  return (
    <>
      <Table
        rows={stateful}
        empty=""
        columns={[
          { title: 'Stateful bolt', cell: ({ name }) => name },
          figure('Keys', ({ state }) => optional(state?.keys, amount)),
          figure('Stored', ({ stateBytes }) => optional(stateBytes, showSize)),
          figure('In memory', ({ state }) => optional(state?.memoryBytes, showSize)),
          figure('On disk', ({ state }) => optional(state?.diskBytes, showSize)),
          figure('Cache hits', ({ state }) => optional(state?.cacheHits, percent)),
        ]}
      />
      <Lookup topology={topology} components={stateful} />
    </>
  );
}

/** It asks once for each press, since a topology that is not running has its whole checkpoint read. */
function Lookup({ topology, components }: StateProps): JSX.Element {
  const [answer, setAnswer] = useState<StateReport | Error | 'awaited'>();
  const lookUp = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    if (answer === 'awaited') return;
    const query = new URLSearchParams([...new FormData(event.currentTarget)] as string[][]);
    setAnswer('awaited');
    request<StateReport>(`topologies/${topology}/state?${query}`).then(setAnswer, setAnswer);
  };
  return (
    <>
      <form class="toolbar" onSubmit={lookUp}>
        <span class="faint">One key, as of the last checkpoint.</span>
        <select name="component" aria-label="Bolt">
          {components.map(({ name }) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <input name="key" aria-label="Key" placeholder="key" />
        <button>Look up</button>
      </form>
      {answer && <Entries answer={answer} />}
    </>
  );
}

function Entries({ answer }: { answer: StateReport | Error | 'awaited' }): JSX.Element {
  if (answer === 'awaited') return <Empty>Looking…</Empty>;
  if (answer instanceof Error) return <Failure error={answer} />;
  return (
    <>
      <Table
        rows={answer.entries}
        empty="There is no entry with that key."
        columns={[
          { title: 'Store', cell: ({ state }) => state },
          { title: 'Task index', cell: ({ taskIndex }) => taskIndex },
          { title: 'Key', cell: ({ key }) => String(key) },
          {
            title: 'Value',
            class: 'text',
            cell: ({ value }) => <code class="tuple">{JSON.stringify(value)}</code>,
          },
        ]}
      />
      <p class="padded faint">
        As of checkpoint {answer.checkpoint.number}, taken at <Time at={answer.checkpoint.at} />.
      </p>
    </>
  );
}
