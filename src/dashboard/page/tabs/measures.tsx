import type { JSX } from 'preact';
import type { ComponentMetrics, Load, Measures, TaskMetrics } from '../../../client/index.js';
import { amount, duration, percent } from '../../../values/quantities.js';
import { LoadBar, optional, rate, Table, type Column } from '../parts.js';

const MAX_TASKS_SHOWN = 200;

interface ComponentTableProps {
  readonly components: readonly ComponentMetrics[] | undefined;
  readonly choose: (component: string) => void;
}

export function ComponentTable({ components, choose }: ComponentTableProps): JSX.Element {
  const measures = measureColumns<ComponentMetrics>(({ kind }) => kind === 'bolt').map(
    (column): Column<ComponentMetrics> => ({
      ...column,
      cell: (own) => (own.measured ? column.cell(own) : undefined),
    }),
  );
  return (
    <Table
      rows={components}
      empty="There are no components."
      columns={[
        {
          title: 'Component',
          cell: ({ name }) => (
            <button class="link" onClick={() => choose(name)}>
              {name}
            </button>
          ),
        },
        { title: 'Executors', class: 'number', cell: ({ executors }) => executors },
        { title: 'Tasks', class: 'number', cell: ({ tasks }) => tasks },
        ...measures,
      ]}
    />
  );
}

/** The fullest first, which is how skew shows. */
export function TaskTable({
  component,
  tasks,
}: {
  component: ComponentMetrics;
  tasks: readonly TaskMetrics[];
}): JSX.Element {
  const isBolt = component.kind === 'bolt';
  // Totals would not compare, since each task's count from the start of its own process.
  const handled = (row: Measures): number => (isBolt ? row.executedPerSecond : row.emittedPerSecond);
  const own = tasks
    .filter((task) => task.component === component.name)
    .sort((a, b) => handled(b) - handled(a));
  return (
    <>
      <p class="toolbar faint">
        The tasks of {component.name}, by their share of its tuples in the last few seconds
        {own.length > MAX_TASKS_SHOWN && `: the first ${MAX_TASKS_SHOWN} of ${own.length}`}. Choose another
        component in the graph.
      </p>
      <Table
        rows={component.measured && own.length === 0 ? undefined : own.slice(0, MAX_TASKS_SHOWN)}
        empty="None of its tasks has given figures."
        columns={[
          { title: 'Task', cell: ({ id }) => id },
          { title: 'Executor', cell: ({ executor }) => executor },
          { title: 'Worker', cell: ({ worker }) => worker },
          {
            title: 'Share',
            class: 'number',
            cell: (task) =>
              handled(component) > 0 ? percent(handled(task) / handled(component)) : undefined,
          },
          ...measureColumns<TaskMetrics>(() => isBolt),
        ]}
      />
    </>
  );
}

function measureColumns<Row extends Measures & Load>(isBolt: (row: Row) => boolean): Column<Row>[] {
  const number = (title: string, cell: Column<Row>['cell']): Column<Row> => ({
    title,
    cell,
    class: 'number',
  });
  const failures = (row: Row): number => Object.values(row.failures).reduce((sum, count) => sum + count);
  return [
    number('In', (row) => (isBolt(row) ? rate(row.executedPerSecond) : undefined)),
    number('Out', (row) => rate(row.emittedPerSecond)),
    number('p50', (row) => optional(row.latencyMs?.p50, duration)),
    number('p99', (row) => optional(row.latencyMs?.p99, duration)),
    number('Queued', (row) => (isBolt(row) ? amount(row.queued) : undefined)),
    number('Failures', (row) =>
      failures(row) > 0 ? <b class="ink bad">{amount(failures(row))}</b> : undefined,
    ),
    number('Busy', (row) => percent(row.busy)),
    number('Blocked', (row) => percent(row.blocked)),
    { title: 'Load', class: 'wide', cell: (row) => <LoadBar load={row} /> },
  ];
}
