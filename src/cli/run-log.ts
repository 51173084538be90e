import type { Log } from '../platform/log.js';

/** Passes on what tasks and resources log. natstorm's own news is demoted, as `run` reports errors itself. */
export function runLog(log: Log): Log {
  const debug = log.debug.bind(log);
  return {
    debug,
    info: debug,
    warn: debug,
    error: log.error.bind(log),
    child: (bindings) =>
      'task' in bindings || 'resource' in bindings ? log.child(bindings) : runLog(log.child(bindings)),
  };
}
