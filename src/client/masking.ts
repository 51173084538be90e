import { looksSecret, MASK, maskText } from '../values/masking.js';
import type { ErrorReport } from '../cluster/error-report.js';

export function maskArgs(args: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(args).map(([name, value]) => [name, looksSecret(name) ? MASK : maskText(value)]),
  );
}

export function maskReport<Report extends ErrorReport>(report: Report): Report {
  const { message, stack, tuple } = report;
  return {
    ...report,
    message: maskText(message),
    ...(stack && { stack: maskText(stack) }),
    ...(tuple && { tuple: maskText(tuple) }),
  };
}

/** For JSON that was logged. */
export function maskValues<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value), (name, member: unknown) => {
    if (typeof member === 'number' || typeof member === 'boolean' || member === null) return member;
    if (looksSecret(name)) return MASK;
    return typeof member === 'string' ? maskText(member) : member;
  }) as Value;
}
