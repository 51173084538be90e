import { InvalidArgumentError, Option } from 'commander';

export interface ClusterFlags {
  readonly nats?: string;
  readonly cluster: string;
}

export interface JsonFlag {
  readonly json?: boolean;
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** Gathers a repeated `name=value` option. */
export function pairs<T>(
  parseValue: (text: string) => T,
): (text: string, earlier: Record<string, T> | undefined) => Record<string, T> {
  return (text, earlier) => {
    const equals = text.indexOf('=');
    if (equals < 1) throw new InvalidArgumentError('Write it as name=value.');
    return { ...earlier, [text.slice(0, equals)]: parseValue(text.slice(equals + 1)) };
  };
}

export function jsonOption(): Option {
  return new Option('--json', 'print JSON');
}

export function drainLimitOption(): Option {
  return new Option('--drain-limit <duration>', 'how long tuples under way get to finish (default: 60s)');
}
