import { Console } from 'node:console';
import { Writable } from 'node:stream';
import type { Log } from '../../api/log.js';
import type { LogLevel } from '../../cluster/messages/logs.js';
import type { LogContext } from './log-context.js';

const MAX_MESSAGE_LENGTH = 16 * 1024;

/** Makes a log line of each call of `console`, in the name of the task that made it. */
export function captureConsole(log: Log, logContext: LogContext): void {
  const at = (level: LogLevel): Console =>
    new Console(
      new Writable({
        decodeStrings: false,
        write(text: string, _encoding, done) {
          const message = text.length > MAX_MESSAGE_LENGTH ? `${text.slice(0, MAX_MESSAGE_LENGTH)}…` : text;
          log[level]({ ...logContext.current() }, message.replace(/\n$/, ''));
          done();
        },
      }),
    );
  const [debug, warn, error] = [at('debug'), at('warn'), at('error')];
  // A Console's methods are its own, and bound to it.
  Object.assign(console, { ...at('info') }, pick(debug, 'debug'), pick(warn, 'warn'), pick(error, 'error'));
}

function pick(from: Console, method: LogLevel): Partial<Console> {
  return { [method]: from[method].bind(from) };
}
