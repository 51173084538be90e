import type { JSX } from 'preact';
import type { SlowestSplit } from '../../../client/index.js';
import { amount, duration } from '../../../values/quantities.js';
import type { EventTimeReport } from '../../event-time.js';
import { optional, Table, Time } from '../parts.js';
import { usePoll } from '../use-poll.js';

const DOINGS: Record<SlowestSplit['why'], string> = {
  reading: 'is being read',
  quiet: 'is quiet',
  behind: 'has more to give, or its source does not answer',
  unseen: 'emits, but none of that reaches the bolt with a time',
  finite: 'is read to its end first, as no lag is stated',
  unread: 'has not been begun',
  following: 'is caught up, and holds nothing back',
};

export function EventTime({ topology }: { topology: string }): JSX.Element {
  const { value: report, error } = usePoll<EventTimeReport>(`topologies/${topology}/event-time`, 1000);
  const time = (at: number | undefined): JSX.Element | undefined => optional(at, (at) => <Time at={at} />);
  const behind = (at: number): string => duration(Math.max(0, report!.at - at));
  return (
    <>
      <Table
        rows={report?.bolts}
        error={error}
        empty="No running bolt goes by event time."
        columns={[
          { title: 'Bolt', cell: ({ name }) => name },
          { title: 'Watermark', cell: ({ watermark }) => time(watermark) },
          {
            title: 'Behind the clock',
            class: 'number',
            cell: ({ watermark }) => optional(watermark, behind),
          },
          { title: 'Still for', class: 'number', cell: ({ stillMs }) => optional(stillMs, duration) },
          { title: 'Slowest source', cell: ({ waitsFor }) => waitsFor },
          { title: 'Next window or timer', cell: ({ nextTimer }) => time(nextTimer) },
          { title: 'Late', class: 'number', cell: ({ late }) => amount(late) },
          { title: 'Too far ahead', class: 'number', cell: ({ ahead }) => amount(ahead) },
        ]}
      />
      {!error && report?.splits[0] && (
        <Table
          rows={report.splits}
          empty=""
          columns={[
            { title: 'Spout', cell: ({ spout }) => spout },
            { title: 'For', cell: ({ bolt }) => bolt },
            { title: 'Has reached', cell: ({ watermark }) => time(watermark) },
            {
              title: 'Slowest split',
              class: 'text',
              cell: ({ split, task, why }) => `${split === '' ? `task ${task}` : split} ${DOINGS[why]}`,
            },
          ]}
        />
      )}
    </>
  );
}
