import type { Line } from '../row.js';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const plain = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export function digits(value: number): string {
  return (value >= 100_000 ? compact : plain).format(value).replace('K', 'k');
}

export function quantity(value: number, unit: Line['unit']): string {
  return `${digits(value)}${/^\w/.test(unit) ? ' ' : ''}${unit}`;
}
