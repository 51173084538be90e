import { maskText } from '../values/masking.js';
import { LOG_LEVELS, type LogChunk, type LogLevel } from '../cluster/messages/logs.js';
import { maskValues } from './masking.js';

export interface LogLine {
  readonly at: number;
  /** `output` is whatever reached the file in another way: from V8, a child process or `process.stdout`. */
  readonly level: LogLevel | 'output';
  readonly topology: string;
  /** `supervisor:slot`. */
  readonly worker: string;
  readonly component?: string | undefined;
  readonly task?: number | undefined;
  readonly message: string;
  /** What was logged beside the message. */
  readonly details: Readonly<Record<string, unknown>>;
}

type Source = Pick<LogLine, 'topology' | 'worker'>;

/** Output has no time of its own. It takes that of the next line, or else that of the file. */
export function linesOf({ text, modifiedAt, skipped }: LogChunk, source: Source): LogLine[] {
  let at = Math.floor(modifiedAt);
  const lines = text
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '')
    .reverse()
    .map((line): LogLine => {
      const logged = parseLine(line, source);
      at = logged?.at ?? at;
      return logged ?? { at, level: 'output', ...source, message: maskText(line), details: {} };
    });
  const message = 'lines are missing here: the log was rotated faster than it was read';
  if (skipped) lines.push({ at, level: 'warn', ...source, message, details: {} });
  return lines.reverse();
}

function parseLine(line: string, source: Source): LogLine | undefined {
  if (!line.startsWith('{"level":')) return undefined;
  let members: Record<string, unknown>;
  try {
    members = JSON.parse(line) as typeof members;
  } catch {
    return undefined;
  }
  const {
    level,
    time,
    msg,
    component,
    task,
    topology: _name,
    worker: _slot,
    pid: _pid,
    console: _printed,
    ...rest
  } = members;
  if (typeof level !== 'number' || typeof time !== 'number' || Number.isNaN(new Date(time).getTime()))
    return undefined;
  return {
    at: time,
    // pino numbers them 20, 30, 40 and 50.
    level: LOG_LEVELS.findLast((_, index) => level >= 20 + index * 10) ?? 'debug',
    ...source,
    component: typeof component === 'string' ? component : undefined,
    task: typeof task === 'number' ? task : undefined,
    message: maskText(typeof msg === 'string' ? msg : (JSON.stringify(msg) ?? '')),
    details: maskValues(rest),
  };
}
