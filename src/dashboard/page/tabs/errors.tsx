import type { JSX } from 'preact';
import type { LoggedError } from '../../../client/index.js';
import { counted } from '../../../values/quantities.js';
import { originOf } from '../../../values/report-line.js';
import { Empty, Pill, Time } from '../parts.js';

export function Errors({ errors }: { errors: readonly LoggedError[] | undefined }): JSX.Element {
  if (!errors?.length) return <Empty>{errors ? 'There are no errors.' : 'Loading…'}</Empty>;
  return (
    <>
      {errors.toReversed().map((error, index) => {
        const { at, message, count, crashed, worker, task, location, tuple, stack } = error;
        const where = [worker && `worker ${worker}`, task && `task ${task}`, location];
        return (
          <article key={`${originOf(error)} ${message}`} class="error">
            <p>
              {crashed && <Pill tone="bad">crash</Pill>} <b>{originOf(error)}</b> {message}
            </p>
            <p class="faint">
              {counted(count, 'time')}, last at <Time at={at} />
              {where.map((part) => (part ? ` · ${part}` : ''))}
            </p>
            {tuple && <code class="tuple">{tuple}</code>}
            {stack && (
              <details open={index === 0}>
                <summary>Stack trace</summary>
                <pre>{stack}</pre>
              </details>
            )}
          </article>
        );
      })}
    </>
  );
}
