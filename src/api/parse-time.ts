import { DateTime } from 'luxon';

/** The commonest spelling, which `Date.parse` reads many times faster than Luxon does. */
const COMMON = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;
/** ISO 8601, and the forms of it in logs and databases: a date, a time, and then a zone or the like. */
const ISO_LIKE = /^(\d{4}[-/]?[\dW][-/\d]{2,4})[T ](\d\d[\d:.,]*) ?(.*)$/i;
/** An offset or UTC, which Go follows with a name; or an IANA zone. "IST" and its like each name several zones. */
const ZONE = /^(?:Z|UTC|GMT||(?:UTC|GMT)?([+-][\d:]+)(?: [A-Z]+|\[.+\])?|(\w+\/[\w/+-]+))$/i;
/** No time is spelled as long as this, so longer text is not searched. */
const MAX_LENGTH = 100;

const OPTIONS = { zone: 'utc', locale: 'en-US' };

const OTHER_SPELLINGS: readonly ((text: string) => DateTime)[] = [
  (text) => DateTime.fromRFC2822(text, OPTIONS),
  (text) => DateTime.fromHTTP(text, OPTIONS),
  // The access logs of Apache and nginx.
  (text) => DateTime.fromFormat(text, 'dd/MMM/yyyy:HH:mm:ss ZZZ', OPTIONS),
  // JavaScript's `String(date)`.
  (text) => DateTime.fromFormat(text.replace(/ \(.*\)$/, ''), "EEE MMM dd yyyy HH:mm:ss 'GMT'ZZZ", OPTIONS),
];

/** Epoch milliseconds, or NaN unless the text has a whole date and only one reading. No offset means UTC. */
export function parseTime(text: string): number {
  const [, day, time = '00:00', offset = 'Z'] = COMMON.exec(text) ?? [];
  if (day === undefined) return text.length > MAX_LENGTH ? NaN : parseUncommon(text);
  // Date.parse would take the 30th of February for a day in March.
  if (day.slice(8) > '28' && new Date(day).getUTCDate() !== Number(day.slice(8))) return NaN;
  return Date.parse(`${day}T${time}${offset.length === 3 ? `${offset}:00` : offset}`);
}

function parseUncommon(text: string): number {
  const [, day, time, rest] = ISO_LIKE.exec(text) ?? [];
  if (day !== undefined) {
    const [found, offset = '', zone = 'utc'] = ZONE.exec(rest!) ?? [];
    // Luxon would take a month alone for its first day.
    if (found === undefined || day.replace(/[-/]/g, '').length < 7) return NaN;
    return DateTime.fromISO(`${day.replaceAll('/', '-')}T${time}${offset}`, { ...OPTIONS, zone }).toMillis();
  }
  for (const read of OTHER_SPELLINGS) {
    const parsed = read(text);
    if (parsed.isValid) return parsed.toMillis();
  }
  return NaN;
}
