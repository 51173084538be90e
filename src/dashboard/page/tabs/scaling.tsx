import type { JSX } from 'preact';
import type { ScalingAdvice, TopologyReport } from '../../../client/index.js';
import { counted, duration } from '../../../values/quantities.js';
import { CommandButton } from '../command-button.js';
import { rebalanced } from '../commands.js';
import { ago, Table } from '../parts.js';

interface ScalingProps {
  readonly report: TopologyReport;
  /** Undefined while there are no figures. */
  readonly advice: ScalingAdvice | undefined;
}

export function Scaling({ report, advice }: ScalingProps): JSX.Element {
  const { name, autoscale, workers } = report;
  const path = `topologies/${name}/rebalance`;
  const { last, limit } = autoscale ?? {};
  const rows = [
    ['Advice', advice?.message ?? 'none, as there are no figures'],
    ['Command', advice?.command && <code>{advice.command}</code>],
    [
      'Autoscaling',
      autoscale
        ? `from ${autoscale.min} to ${counted(autoscale.max, 'worker')}, and down after ${duration(autoscale.downAfterMs)} of low load`
        : 'off',
    ],
    ['Held back', limit],
    ['Last move', last && `from ${last.from} to ${last.to}, ${ago(last.at)}: ${last.reason}`],
  ] as const;
  return (
    <>
      <div class="toolbar">
        <span class="faint">It has {counted(workers.length, 'worker')}.</span>
        {advice && advice.action !== 'hold' && !autoscale && (
          <CommandButton
            label="Follow the advice"
            title={`Rebalance ${name}`}
            path={path}
            body={() => ({ workers: advice.workers, parallelism: advice.parallelism })}
            outcome={rebalanced}
          >
            <p>It drains, and then moves. This is the same as:</p>
            <code>{advice.command}</code>
          </CommandButton>
        )}
        {autoscale && (
          <CommandButton
            label="Turn off"
            title={`Turn off autoscaling of ${name}`}
            path={path}
            body={() => ({ autoscale: 'off' })}
          >
            <p>It keeps the workers that it has.</p>
          </CommandButton>
        )}
        {workers.length > 0 && <AutoscaleButton report={report} />}
      </div>
      <Table
        rows={rows.filter(([, value]) => value)}
        empty=""
        columns={[
          { title: '', cell: ([term]) => term },
          { title: '', class: 'text', cell: ([, value]) => value },
        ]}
      />
    </>
  );
}

function AutoscaleButton({
  report: { name, autoscale, wantedWorkers },
}: {
  report: TopologyReport;
}): JSX.Element {
  const { min = 1, max = 2 * wantedWorkers, downAfterMs } = autoscale ?? {};
  const body = (form: FormData): object => ({
    autoscale: { min: Number(form.get('min')), max: Number(form.get('max')), downAfter: downAfterMs },
  });
  return (
    <CommandButton
      label="Autoscale"
      title={`Autoscale ${name}`}
      path={`topologies/${name}/rebalance`}
      body={body}
      outcome={rebalanced}
    >
      <p>Nimbus follows the advice by itself, within these bounds.</p>
      <label>
        <span>Fewest workers</span>
        <input name="min" type="number" min={1} defaultValue={String(min)} required />
      </label>
      <label>
        <span>Most workers</span>
        <input name="max" type="number" min={1} defaultValue={String(max)} required />
      </label>
    </CommandButton>
  );
}
