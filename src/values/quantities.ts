/** Figures as people read them, in a sentence, a table or the dashboard. */

/** From this share of the time on, a component or an event loop has nothing to spare. */
export const SATURATED = 0.85;
/** From this share of the time blocked, a component is being held back. */
export const HELD_BACK = 0.3;

const threeDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3, notation: 'compact' });

/** For example "0.5", "950", "12.3K", "4.1M". */
export function amount(value: number): string {
  return short.format(value);
}

/** For example "1 worker", "2 workers". */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function duration(ms: number): string {
  if (ms === 0) return '0';
  return scaled(
    ms * 1e6,
    ['ns', 1000],
    ['µs', 1000],
    ['ms', 1000],
    ['s', 60],
    ['min', 60],
    ['h', 24],
    ['d', Infinity],
  );
}

function scaled(value: number, ...units: (readonly [name: string, inNext: number])[]): string {
  const [[name, inNext], ...larger] = units as [readonly [string, number], ...typeof units];
  return value >= inNext ? scaled(value / inNext, ...larger) : `${threeDigits.format(value)} ${name}`;
}
