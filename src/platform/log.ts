import { createRequire } from 'node:module';
import { destination, pino } from 'pino';
import type { Log } from '../api/log.js';

export type { Log };

const ignore = (): void => {};
export const silentLog: Log = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  child: () => silentLog,
};

/** Logs to standard error: prettily on a terminal, as JSON lines elsewhere. NATSTORM_LOG overrides the level. */
export function systemLog(defaultLevel = 'info'): Log {
  const options = { level: process.env.NATSTORM_LOG ?? defaultLevel };
  if (!process.stderr.isTTY) return pino(options, destination({ fd: 2, sync: true }));
  // Loaded on demand: workers never have a terminal, and should start quickly.
  const pretty = createRequire(import.meta.url)('pino-pretty') as typeof import('pino-pretty');
  return pino(options, pretty({ destination: 2, sync: true, ignore: 'pid,hostname', singleLine: true }));
}
