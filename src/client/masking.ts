import type { ErrorReport } from '../cluster/error-report.js';

const MASK = '***';
const SECRET_PART = /passw|passphrase|secret|token|credential|api_?key/i;
const SECRET_WORD = /(?:^|[^a-z])(?:pass|pwd|auth|authorization|creds|jwt|cookie|key$)(?![a-z])/;

// Up to the last @, since people paste passwords unescaped. Digits before a slash are a port.
const URL_PASSWORD = /(:\/\/[^\s:/]*:)(?!\d+[/?])\S*@/g;
const URL_TOKEN = /(:\/\/)[^\s:/@]+@(?![^\s/]*@)/g;
const SETTING = /\b([\w-]{1,64})=[^\s&;"']+/g;

function looksSecret(name: string): boolean {
  return SECRET_PART.test(name) || SECRET_WORD.test(name.replace(/([a-z])([A-Z])/g, '$1_$2').toLowerCase());
}

/** Hides the credentials in URLs, and settings such as `password=…` in queries and connection strings. */
export function maskText(text: string): string {
  return text
    .replace(URL_PASSWORD, `$1${MASK}@`)
    .replace(URL_TOKEN, `$1${MASK}@`)
    .replace(SETTING, (setting, name: string) => (looksSecret(name) ? `${name}=${MASK}` : setting));
}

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
    if (typeof member !== 'string') return member;
    return looksSecret(name) ? MASK : maskText(member);
  }) as Value;
}
