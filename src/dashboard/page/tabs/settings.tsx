import type { JSX } from 'preact';
import type { TopologyReport } from '../../../client/index.js';
import { Table, Time } from '../parts.js';
import { describeGuarantee } from '../../../client/outcomes.js';

export function Settings({ report }: { report: TopologyReport }): JSX.Element {
  const { run, submittedAt, warnings, args } = report;
  const rows: (readonly [string, JSX.Element | string])[] = [
    ['run', run],
    ['submitted', <Time at={submittedAt} />],
    ['guarantee', describeGuarantee(report)],
    ...warnings.map((warning) => ['warning', warning] as const),
    ...Object.entries(args).map(
      ([name, value]) => [`arg ${name}`, <code class="tuple">{value}</code>] as const,
    ),
  ];
  return (
    <Table
      rows={rows}
      empty=""
      columns={[
        { title: '', cell: ([name]) => name },
        { title: '', class: 'text', cell: ([, value]) => value },
      ]}
    />
  );
}
