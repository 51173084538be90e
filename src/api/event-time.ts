const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;
const MAX_TIME = 8.64e15;

/** Epoch milliseconds, or NaN. An ISO string with no offset is in UTC, so that the host's zone changes nothing. */
export function eventTimeOf(value: unknown): number {
  if (typeof value === 'number') return Math.abs(value) <= MAX_TIME ? value : NaN;
  if (value instanceof Date) return value.getTime();
  const [, day, time = '00:00', offset = 'Z'] = (typeof value === 'string' && ISO_TIME.exec(value)) || [];
  // Date.parse would take the 30th of February for a day in March.
  if (day === undefined || new Date(day).getUTCDate() !== Number(day.slice(8))) return NaN;
  return Date.parse(`${day}T${time}${offset.length === 3 ? `${offset}:00` : offset}`);
}
