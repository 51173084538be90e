import fc from 'fast-check';
import { expect, it } from 'vitest';
import { coveringFilter, overlap } from '../../../src/connectors/nats/subjects.js';
import { matcher } from '../../../src/transport/wildcards.js';

it.each([
  [['a.b'], 'a.b'],
  [['a.b.c', 'a.x.c'], 'a.*.c'],
  [['a.b', 'a.b.c'], 'a.>'],
  [['a.>', 'a.b'], 'a.>'],
  [['a', 'b.c'], '>'],
])('covers %j with %s', (filters, covering) => expect(coveringFilter(filters)).toBe(covering));

it.each([
  ['a.*', '*.b', true],
  ['a.>', 'a.b.c', true],
  ['a.>', 'a', false],
  ['a.*', 'a.b.c', false],
  ['a.>', 'b.>', false],
])('%s and %s overlap: %s', (one, other, expected) =>
  expect([overlap(one, other), overlap(other, one)]).toEqual([expected, expected]),
);

it('takes the characters of a filter as they are', () => {
  const subjects = ['a+(b).x', 'aab.x', 'a+(b).x.y', 'c', 'c.d.e'];
  expect(subjects.filter(matcher('a+(b).*', 'c.>'))).toEqual(['a+(b).x', 'c.d.e']);
});

it('covers every subject that one of the filters matches', () => {
  const tokens = (...choices) => fc.array(fc.constantFrom(...choices), { minLength: 1, maxLength: 3 });
  const filter = fc
    .tuple(tokens('a', 'b', '*'), fc.boolean())
    .map(([list, open]) => (open ? list.with(-1, '>') : list).join('.'));
  const property = fc.property(
    fc.array(filter, { minLength: 1, maxLength: 3 }),
    tokens('a', 'b'),
    (filters, list) => {
      fc.pre(matcher(...filters)(list.join('.')));
      return matcher(coveringFilter(filters))(list.join('.'));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});
