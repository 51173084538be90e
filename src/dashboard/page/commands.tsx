import type { JSX } from 'preact';
import type { CheckpointReport, TopologyReport, Unfinished } from '../../client/index.js';
import { counted } from '../../values/quantities.js';
import { describeUnfinished } from '../../client/outcomes.js';
import { CommandButton } from './command-button.js';
import type { Command, Outcome } from './command-dialog.js';

/** A button keeps its place when its command changes, and so keeps the focus. */
export function Commands({ report }: { report: TopologyReport }): JSX.Element {
  const { name, status } = report;
  const runs = !['killing', 'killed', 'completed', 'failed'].includes(status);
  const paused = status === 'inactive' || status === 'deactivating';
  return (
    <div class="row">
      {status === 'deactivating' && <CommandButton {...cutShort(deactivate(name))} />}
      {runs && <CommandButton {...(paused ? activate(name) : deactivate(name))} />}
      {runs && <CommandButton {...rebalance(report)} />}
      <CommandButton {...(status === 'killing' ? cutShort(kill(report)) : kill(report))} />
    </div>
  );
}

function activate(name: string): Command {
  return {
    label: 'Activate',
    title: `Activate ${name}`,
    path: `topologies/${name}/activate`,
    children: <p>Its spouts start again.</p>,
  };
}

function deactivate(name: string): Command {
  return {
    label: 'Deactivate',
    title: `Deactivate ${name}`,
    path: `topologies/${name}/deactivate`,
    body: drainLimitIn,
    children: (
      <>
        <p>Its spouts pause, and what they have emitted is seen through. Its workers keep their slots.</p>
        <DrainLimit />
      </>
    ),
  };
}

function rebalance({ name, components, wantedWorkers }: TopologyReport): Command {
  // What is left as it was is not sent, so that a component that follows the number of workers still does.
  const body = (form: FormData): object => {
    const changed = (field: string, was: number): number | undefined =>
      Number(form.get(field)) === was ? undefined : Number(form.get(field));
    const executors = components.map((own) => [own.name, changed(`of ${own.name}`, own.executors)] as const);
    return {
      workers: changed('workers', wantedWorkers),
      parallelism: Object.fromEntries(executors),
      ...drainLimitIn(form),
    };
  };
  return {
    label: 'Rebalance',
    title: `Rebalance ${name}`,
    path: `topologies/${name}/rebalance`,
    body,
    outcome: rebalanced,
    children: (
      <>
        <p>It drains, and then moves. With nothing changed, it spreads over the hosts there are now.</p>
        <label>
          <b>Workers</b>
          <input name="workers" type="number" min={1} defaultValue={String(wantedWorkers)} required />
        </label>
        <fieldset>
          <legend>Executors</legend>
          {components.map(({ name, executors, tasks }) => (
            <label>
              <span>
                {name} <span class="faint">{counted(tasks, 'task')}</span>
              </span>
              <input name={`of ${name}`} type="number" min={1} defaultValue={String(executors)} required />
            </label>
          ))}
        </fieldset>
        <DrainLimit />
      </>
    ),
  };
}

/** The note says so if it did not get all that was asked for. */
export function rebalanced({ note }: TopologyReport): Outcome | undefined {
  return note ? { tone: 'warn', message: note } : undefined;
}

function kill({ name, checkpoint }: TopologyReport): Command {
  return {
    danger: true,
    label: 'Kill',
    title: `Kill ${name}`,
    path: `topologies/${name}/kill`,
    body: (form) => ({ purge: form.has('purge'), ...drainLimitIn(form) }),
    outcome: killed,
    children: (
      <>
        <p>It drains, and its workers stop. To run it again, it has to be submitted again.</p>
        <DrainLimit />
        {checkpoint && (
          <label>
            <span>Remove its checkpoint too, so that it cannot be resumed</span>
            <input name="purge" type="checkbox" />
          </label>
        )}
      </>
    ),
  };
}

function killed({
  checkpoint,
  unfinished,
}: {
  checkpoint?: CheckpointReport;
  unfinished?: Unfinished;
}): Outcome {
  if (!unfinished) return { tone: 'good', message: 'it is killed' };
  const message = `it is killed, but ${describeUnfinished(unfinished, checkpoint !== undefined)}`;
  return { tone: 'warn', message };
}

/** The same command again, with no time to drain. */
function cutShort(command: Command): Command {
  return {
    ...command,
    danger: true,
    label: 'Cut the drain short',
    body: () => ({ drainLimit: '0s' }),
    children: <p>It stops waiting for the tuples that are under way, and leaves them unfinished.</p>,
  };
}

function DrainLimit(): JSX.Element {
  return (
    <label>
      <span>Seconds to drain, at most</span>
      <input name="drain" type="number" min={0} defaultValue="60" required />
    </label>
  );
}

function drainLimitIn(form: FormData): { drainLimit: string } {
  return { drainLimit: `${Number(form.get('drain'))}s` };
}
