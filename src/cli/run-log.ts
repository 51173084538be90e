import type { Log } from '../platform/log.js';
import { maskText } from '../values/masking.js';
import { notify } from './terminal.js';

const REPORTS_REMEMBERED = 100;

/**
 * Passes on what tasks and resources log, and says once what a task has given to `report`. natstorm's own news is
 * demoted, as `run` tells of other errors itself.
 */
export function runLog(log: Log, told = new Set<string>()): Log {
  const debug = log.debug.bind(log);
  const warn = (details: object | string, message?: string): void => {
    if (typeof details === 'string') return debug(details);
    if (!(details as { reported?: boolean }).reported || told.has(message!)) return debug(details, message);
    if (told.add(message!).size > REPORTS_REMEMBERED) told.delete(told.values().next().value!);
    notify(`warning: ${maskText(message!)}`);
  };
  return {
    debug,
    info: debug,
    warn,
    error: log.error.bind(log),
    child: (bindings) =>
      'task' in bindings || 'resource' in bindings ? log.child(bindings) : runLog(log.child(bindings), told),
  };
}
