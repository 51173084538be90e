export type OrderRow = { n: number; customer: string; cents: number; at: string };

export function orderRow(n: number): OrderRow {
  return { n, customer: `customer ${n % 1000}`, cents: n % 10_000, at: '2030-01-01T09:00:00.000Z' };
}
