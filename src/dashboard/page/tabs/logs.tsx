import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { LogLine, TopologyReport } from '../../../client/index.js';
import { CommandButton } from '../command-button.js';
import { Table, Time, type Tone } from '../parts.js';
import { usePoll } from '../use-poll.js';

const LEVELS = ['debug', 'info', 'warn', 'error'];
const TONES: Partial<Record<LogLine['level'], Tone>> = { warn: 'warn', error: 'bad' };

export function Logs({ report: { name, logLevel, workers } }: { report: TopologyReport }): JSX.Element {
  const [worker, setWorker] = useState('');
  const { value: lines, error } = usePoll<LogLine[]>(
    `topologies/${name}/logs`,
    2000,
    worker && `?worker=${worker}`,
  );
  return (
    <>
      <div class="toolbar">
        <span class="faint">{error?.message ?? 'The latest lines, newest first'}</span>
        <select aria-label="Worker" onChange={(event) => setWorker(event.currentTarget.value)}>
          <option value="">all workers</option>
          {workers.map(({ supervisor, slot }) => (
            <option>{`${supervisor}:${slot}`}</option>
          ))}
        </select>
        <CommandButton
          label="Set level"
          title={`The log level of ${name}`}
          path={`topologies/${name}/log-level`}
          body={(form) => ({ level: form.get('level') })}
        >
          {LEVELS.map((level) => (
            <label>
              <span>{level}</span>
              <input
                type="radio"
                name="level"
                value={level}
                defaultChecked={level === (logLevel ?? 'info')}
              />
            </label>
          ))}
        </CommandButton>
      </div>
      <Table
        rows={lines?.toReversed()}
        empty="Nothing has been logged."
        columns={[
          { title: 'Time', cell: ({ at }) => <Time at={at} /> },
          {
            title: 'Level',
            cell: ({ level }) => <span class={`ink ${TONES[level] ?? 'quiet'}`}>{level}</span>,
          },
          { title: 'Worker', cell: ({ worker }) => worker },
          {
            title: 'Task',
            cell: ({ component, task }) => component && (task ? `${component}[${task}]` : component),
          },
          { title: 'Message', class: 'text', cell: (line) => <Message line={line} /> },
        ]}
      />
    </>
  );
}

/** Stack traces are on the tab of errors. */
function Message({ line: { message, details } }: { line: LogLine }): JSX.Element {
  const { stack: _stack, ...rest } = details;
  return (
    <pre class="plain">
      {message} {Object.keys(rest).length > 0 && <span class="faint">{JSON.stringify(rest)}</span>}
    </pre>
  );
}
