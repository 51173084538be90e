import fc from 'fast-check';
import { expect, test } from 'vitest';
import { combined, countUpTo, percentile } from '../../../src/cluster/messages/distribution.js';
import { Histogram } from '../../../src/worker/metrics/histogram.js';

const values = fc.array(fc.double({ min: 1e-5, max: 1e9, noNaN: true }), { minLength: 1, maxLength: 200 });

function distributionOf(numbers: number[]) {
  const histogram = new Histogram();
  for (const value of numbers) histogram.add(value, 1);
  return histogram.read();
}

test('a percentile is within 5% of the true one', () => {
  const property = fc.property(values, fc.constantFrom(0.5, 0.9, 0.99, 1), (numbers, share) => {
    const exact = numbers.toSorted((a, b) => a - b)[Math.ceil(numbers.length * share) - 1];
    expect(Math.abs(percentile(distributionOf(numbers), share) / exact - 1)).toBeLessThan(0.05);
  });
  fc.assert(property, { seed: 1 });
});

test('taking an earlier reading from a later one leaves what came between', () => {
  const property = fc.property(values, values, (earlier, between) => {
    const difference = combined([distributionOf([...earlier, ...between])], [distributionOf(earlier)]);
    expect(difference.buckets).toEqual(distributionOf(between).buckets);
  });
  fc.assert(property, { seed: 1 });
});

test('counts up to a power of two are exact, and zero stays zero', () => {
  const distribution = distributionOf([0, 0, 0, 0.99, 1, 1.01, 4, 4.001]);
  expect([0.25, 1, 4, 16].map((limit) => countUpTo(distribution, limit))).toEqual([3, 5, 7, 8]);
  expect(percentile(distribution, 0.25)).toBe(0);
});
