import { expect, test } from 'vitest';
import { TopologyError } from '../../src/values/errors.js';
import { taskIds, type ComponentSpec, type Graph, type InputSpec } from '../../src/api/graph.js';
import { inGraphOrder } from '../../src/graph/order.js';
import { validateGraph } from '../../src/graph/validate.js';

const fields = (...fields: string[]) => ({ streams: [{ name: 'default', fields }] });
const input = (from: string, more: Partial<InputSpec> = {}): InputSpec => ({
  from,
  stream: 'default',
  grouping: 'shuffle',
  ...more,
});
const spout = (name: string, more: Partial<ComponentSpec> = {}): ComponentSpec => ({
  name,
  kind: 'spout',
  parallelism: 1,
  tasks: 1,
  inputs: [],
  rewindable: false,
  finishes: false,
  ...fields('word'),
  ...more,
});
const bolt = (name: string, ...inputs: InputSpec[]) => spout(name, { kind: 'bolt', inputs });
const graph = (...components: ComponentSpec[]): Graph => ({ guarantee: 'at-least-once', components });
const names = (count: number) => Array.from({ length: count }, (_, i) => `n${i}`);
const s = spout('s');

test.each<[string, ComponentSpec[]]>([
  ['has no spout', []],
  ['two components are named "s"', [s, s]],
  ['"a.b" is not a legal component name', [spout('a.b')]],
  ['"" is not a legal component name', [spout('')]],
  ['"__acker" is not a legal component name', [spout('__acker')]],
  ['"a\\n" is not a legal component name', [spout('a\n')]],
  ['use 1 to 64 letters', [spout('a'.repeat(65))]],
  ['1001 components; the limit is 1000', names(1001).map((name) => spout(name))],
  ['20001 tasks; the limit is 20000', [s, spout('t', { tasks: 20_000 })]],
  ['the parallelism of spout "s" is 0', [spout('s', { parallelism: 0 })]],
  ['the task count of spout "s" is 1.5', [spout('s', { tasks: 1.5 })]],
  ['more executors (3) than tasks (2)', [spout('s', { parallelism: 3, tasks: 2 })]],
  ['spout "s" declares no fields', [spout('s', { streams: [] })]],
  ['spout "t" has inputs', [s, spout('t', { inputs: [input('s')] })]],
  ['bolt "b" has no inputs', [s, bolt('b')]],
  ['declares the field "a" twice', [spout('s', fields('a', 'a'))]],
  ['cannot have a field named "__proto__"', [spout('s', fields('__proto__'))]],
  ['1001 fields; the limit is 1000', [spout('s', fields(...names(1001)))]],
  ['declares the stream "default" twice', [spout('s', { streams: [...s.streams, ...s.streams] })]],
  ['"*" is not a legal stream name', [spout('s', { streams: [{ name: '*', fields: [] }] })]],
  ['reads "x", which is not in the topology; it has "s", "b"', [s, bolt('b', input('x'))]],
  ['the stream "x" of "s", which is not declared', [s, bolt('b', input('s', { stream: 'x' }))]],
  [
    'reads "a", which declares no fields',
    [s, { ...bolt('a', input('s')), streams: [] }, bolt('b', input('a'))],
  ],
  ['with partialKey, but names no field', [s, bolt('b', input('s', { grouping: 'partialKey' }))]],
  [
    'unknown field "wrod"; its fields are "word"',
    [s, bolt('b', input('s', { grouping: 'byFields', fields: ['wrod'] }))],
  ],
  [
    'read with both direct and shuffle',
    [s, bolt('a', input('s', { grouping: 'direct' })), bolt('b', input('s'))],
  ],
  ['a cycle, a → a:', [s, bolt('a', input('a'))]],
  [
    'a cycle, a → b → c → a:',
    [
      s,
      bolt('z', input('a')),
      bolt('a', input('s'), input('c')),
      bolt('b', input('a')),
      bolt('c', input('b')),
    ],
  ],
])('a graph is refused with: %s', (message, components) => {
  const validate = () => validateGraph(graph(...components));
  expect(validate).toThrow(TopologyError);
  expect(validate).toThrow(message);
});

test('a diamond is no cycle, and is ordered from its source', () => {
  const diamond = graph(
    bolt('join', input('a'), input('b')),
    bolt('a', input('s')),
    bolt('b', input('s')),
    s,
  );
  validateGraph(diamond);
  expect(inGraphOrder(diamond).map(({ name }) => name)).toEqual(['s', 'a', 'b', 'join']);
});

test('task ids run from 1, in the order of the components', () => {
  const ids = taskIds(graph(spout('a', { tasks: 2 }), spout('b', { tasks: 3 })));
  expect(Object.fromEntries(ids)).toEqual({ a: [1, 2], b: [3, 4, 5] });
});
