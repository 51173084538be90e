import type { JSX } from 'preact';
import type { CheckpointReport, TopologyReport, Unfinished } from '../../client/index.js';
import { counted } from '../../client/metrics/quantities.js';
import { describeUnfinished } from '../../client/outcomes.js';
import { CommandButton } from './command-button.js';

function killed({
  checkpoint,
  unfinished,
}: {
  checkpoint?: CheckpointReport;
  unfinished?: Unfinished;
}): void {
  // The topology's page may be gone by now, and this dialog with it.
  if (unfinished) alert(`It is killed, but ${describeUnfinished(unfinished, checkpoint !== undefined)}.`);
  location.assign('#/');
}

export function Commands({ report }: { report: TopologyReport }): JSX.Element {
  const { name, status, components, wantedWorkers, checkpoint } = report;
  const path = (command: string): string => `topologies/${name}/${command}`;
  const runs = !['killing', 'killed', 'completed', 'failed'].includes(status);
  const paused = status === 'inactive' || status === 'deactivating';
  const sizes = (form: FormData): object => ({
    workers: Number(form.get('workers')),
    parallelism: Object.fromEntries(components.map((own) => [own.name, Number(form.get(`of ${own.name}`))])),
  });
  return (
    <div class="row">
      <CommandButton
        offered={runs && paused}
        label="Activate"
        title={`Activate ${name}?`}
        path={path('activate')}
      >
        <p>Its spouts start again.</p>
      </CommandButton>
      <CommandButton
        offered={runs && !paused}
        label="Deactivate"
        title={`Deactivate ${name}?`}
        path={path('deactivate')}
      >
        <p>Its spouts pause, and what they have emitted is seen through. Its workers keep their slots.</p>
      </CommandButton>
      <CommandButton
        offered={runs}
        label="Rebalance"
        title={`Rebalance ${name}`}
        path={path('rebalance')}
        body={sizes}
      >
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
              <input
                name={`of ${name}`}
                type="number"
                min={1}
                max={tasks}
                defaultValue={String(executors)}
                required
              />
            </label>
          ))}
        </fieldset>
      </CommandButton>
      <CommandButton
        danger
        label="Kill"
        title={`Kill ${name}?`}
        path={path('kill')}
        body={(form) => ({ purge: form.has('purge') })}
        done={killed}
      >
        <p>It drains, and its workers stop. To run it again, it has to be submitted again.</p>
        {checkpoint && (
          <label>
            <span>Remove its checkpoint too, so that it cannot be resumed</span>
            <input name="purge" type="checkbox" />
          </label>
        )}
      </CommandButton>
    </div>
  );
}
