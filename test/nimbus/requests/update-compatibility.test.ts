import { expect, test } from 'vitest';
import { compatibleGraph } from '../../../src/nimbus/requests/update-compatibility.js';
import { chain } from '../../support/graphs.js';

const by = (field: string, from = 'source') => [
  { from, stream: 'default', grouping: 'byFields', fields: [field] },
];
const count = { stateful: true, tasks: 8, inputs: by('n') };
const once = (components) => ({ ...chain(components), guarantee: 'exactly-once' });
const old = once({ source: { tasks: 2 }, count, print: {} });
const record = { name: 'top', started: true, positions: [] };
const source = { tasks: 2 };

test.each([
  ['is removed', once({ source })],
  ['is no longer stateful', once({ source, count: { ...count, stateful: false } })],
  ['task count changed from 8 to 4.*"tasks: 8"', once({ source, count: { ...count, tasks: 4 } })],
  [
    'from 8 to 9.*parallelism within 8',
    once({ source, count: { ...count, parallelism: 9, tasks: 9, defaultTasks: true } }),
  ],
  [
    'key changed from byFields\\("n"\\) to byFields\\("m"\\)',
    once({ source, count: { ...count, inputs: by('m') } }),
  ],
  ['key changed', once({ source, step: {}, count: { ...count, inputs: by('m', 'step') } })],
  ['key changed .* to none', once({ source, count: { stateful: true, tasks: 8 } })],
  ['spout "source" would have its task count changed', once({ source: { tasks: 3 }, count })],
  ['no longer has a position', once({ source: { ...source, rewindable: false }, count })],
])('new code is refused with "%s"', (reason, next) => {
  expect(() => compatibleGraph(record, old, next)).toThrow(new RegExp(reason));
});

test.each([
  ['a stateless bolt is removed', once({ source, count })],
  [
    'a step is put before the stateful bolt',
    once({ source, step: {}, count: { ...count, inputs: by('n', 'step') } }),
  ],
  [
    'an input is added',
    once({ source, step: {}, count: { ...count, inputs: [...by('n'), ...by('m', 'step')] } }),
  ],
  ['a stateful bolt is added', once({ source, count, print: { stateful: true } })],
  ['the spout is renamed', once({ other: {}, count: { ...count, inputs: by('n', 'other') } })],
])('new code is taken when %s', (_, next) => {
  expect(compatibleGraph(record, old, next)).toEqual(next);
});

test('a topology cannot give up its checkpoints', () => {
  expect(() => compatibleGraph(record, once({ source }), chain({ source }))).toThrow(
    /from exactly-once to at-least-once/,
  );
});

test('a run that has lost what a bolt gathered is resumed only without that bolt', () => {
  const killed = { ...record, outcome: { kind: 'killed' } };
  const gathering = once({ source, count, sum: { finishes: true } });
  const reconciled = once({ source, count, sum: { stateful: true } });
  expect(() => compatibleGraph(killed, gathering, reconciled)).toThrow(/"sum" has lost what it had gathered/);
  expect(compatibleGraph(killed, gathering, once({ source, count })).components).toHaveLength(2);
});
