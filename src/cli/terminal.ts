import { maskText } from '../values/masking.js';
import { oneLine } from '../values/report-line.js';

const CLEAR_LINE = '\r\x1b[K';
const LINE_FEED = 10;
/** Control characters, and those that break a line or reorder it. */
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

let progressShown = false;
/** Set while the terminal's last line has other text on it, which progress must not erase. */
let isMidLine = false;
let writeToTerminal = (text: string): unknown => process.stderr.write(text);
const readerLeft = new AbortController();

/** Aborted when nothing reads standard output any more, as after `| head`. */
export const outputClosed: AbortSignal = readerLeft.signal;

/** Escapes what a terminal would act on, in a way that leaves JSON valid. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function watchOutput(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (!outputClosed.aborted && error.code !== 'EPIPE') {
      complain(`cannot write the output: ${error.message}`);
      process.exitCode = 1;
    }
    readerLeft.abort();
  });
}

/** Results go to standard output. Resolves once the reader has taken them. */
export function print(lines: string | readonly string[]): Promise<void> {
  clearProgress();
  const text = [lines].flat().map((line) => `${printable(line)}\n`);
  return write(process.stdout, text.join(''));
}

/** Everything else goes to standard error. */
export function notify(line: string): void {
  clearProgress();
  process.stderr.write(`${printable(line)}\n`);
}

export function complain(message: string): void {
  notify(`natstorm: ${oneLine(maskText(message))}`);
}

/** A line that the next output replaces. Only a terminal gets it. */
export function showProgress(line: string): void {
  if (!process.stderr.isTTY || isMidLine) return;
  writeToTerminal(CLEAR_LINE + printable(line).slice(0, (process.stderr.columns || 80) - 1));
  progressShown = true;
}

/** From now on, progress also makes way for what other code in this process prints, such as a topology's. */
export function shareTerminal(): void {
  writeToTerminal = process.stderr.write.bind(process.stderr);
  for (const stream of [process.stdout, process.stderr].filter(({ isTTY }) => isTTY)) {
    const writeOn = stream.write.bind(stream) as (...args: unknown[]) => boolean;
    stream.write = (text: string | Uint8Array, ...rest: unknown[]) => {
      clearProgress();
      const last = text.at(-1);
      if (last !== undefined) isMidLine = last !== '\n' && last !== LINE_FEED;
      return writeOn(text, ...rest);
    };
  }
}

/** Exits whatever handles are open, but not before the output has been taken. */
export async function exit(code?: number): Promise<never> {
  clearProgress();
  await Promise.all([write(process.stdout, ''), write(process.stderr, '')]);
  process.exit(code ?? process.exitCode);
}

export function clearProgress(): void {
  if (progressShown) writeToTerminal(CLEAR_LINE);
  progressShown = false;
}

function write(stream: NodeJS.WriteStream, text: string): Promise<void> {
  return new Promise((resolve) => stream.write(text, () => resolve()));
}
