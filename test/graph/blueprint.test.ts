import { expect, test } from 'vitest';
import { buildBlueprint } from '../../src/graph/blueprint.js';
import { TopologyError } from '../../src/values/errors.js';
import { bolt, spout, topology } from '../../src/api/index.js';

const source = spout({ fields: ['n'], streams: { odd: ['n'] }, nextTuple() {} });
const sink = bolt({ execute() {} });
const join = bolt({ inputs: { left() {}, right() {} } });
const fromSource = { from: 's', stream: 'default', grouping: 'shuffle' };

// These take anything, as a user's JavaScript or unchecked TypeScript may give it.
const withOptions = (options: object, name = 'job') =>
  topology(name, (t) => void t.spout('s', source), options);
const withSpout = (definition: unknown, options = {}) =>
  topology('job', (t) => void t.spout('s', definition as never, options));
const withBolt = (definition: unknown, options = {}) =>
  topology('job', (t) => {
    t.spout('s', source);
    t.bolt('b', definition as never, { inputs: [fromSource], ...options } as never);
  });

test.each<[string, unknown]>([
  ['the default export is not a topology', undefined],
  ['write "export default topology(name, build)"', source],
  ['made with version 0 of the SDK', { ...withOptions({}), sdk: 0 }],
  ['the build function is async', topology('job', async () => {})],
  ['the topology has no build function', topology('job', undefined as never)],
  ['"my job" is not a legal topology name', withOptions({}, 'my job')],
  ['the number of workers is 0', withOptions({ workers: 0 })],
  ['the guarantee is "twice"', withOptions({ guarantee: 'twice' })],
  ['the assets are not a list of paths', withOptions({ assets: 'data' })],
  ['spout "s" is not a spout', withSpout(sink)],
  ['spout "s" has no nextTuple', withSpout(spout({ fields: ['n'] } as never))],
  ['the fields of spout "s" are not a list', withSpout({ ...source, fields: 'n' })],
  ['the parallelism of spout "s" is "2"', withSpout(source, { parallelism: '2' })],
  ['the rate of spout "s" is "fast"', withSpout(source, { rate: 'fast' })],
  ['bolt "b" is not a bolt', withBolt(undefined)],
  ['needs one of execute, inputs and commit', withBolt(bolt({}))],
  ['and only one', withBolt({ ...sink, ...join })],
  ['bolt "b" has no inputs', withBolt(sink, { inputs: undefined })],
  ['is not a grouped stream', withBolt(sink, { inputs: ['s'] })],
  ['only one of tick and tickEvery', withBolt(sink, { tickEvery: '1s' })],
  ['give it both, or neither', withBolt({ ...sink, tick() {} })],
  ['the concurrency of bolt "b" is 0', withBolt(sink, { concurrency: 0 })],
  ['the timeout of bolt "b" is "soon"', withBolt(sink, { timeout: 'soon' })],
  ['retry.attempts of bolt "b" is 0', withBolt(sink, { retry: { attempts: 0 } })],
  ['give an object with the keys "left", "right"', withBolt(join)],
  ['no input named "lfet"', withBolt(join, { inputs: { lfet: fromSource } })],
  ['the input "right" of bolt "b" reads nothing', withBolt(join, { inputs: { left: fromSource } })],
])('a topology is refused with: %s', (message, exported) => {
  expect(() => buildBlueprint(exported, {})).toThrow(TopologyError);
  expect(() => buildBlueprint(exported, {})).toThrow(message);
});

test('what is not given has a default', () => {
  expect(buildBlueprint(withBolt(sink), {})).toMatchObject({
    workers: 1,
    assets: [],
    graph: { guarantee: 'at-least-once' },
    components: [
      { spec: { parallelism: 1, tasks: 1, rewindable: false }, rate: undefined },
      { spec: { finishes: false }, concurrency: 1, timeoutMs: 60_000, retry: { attempts: Infinity } },
    ],
  });
});

test("settings given in the topology win over the bolt's own", () => {
  const tuned = bolt({ execute() {}, tick() {}, tickEvery: '1s', concurrency: 2, timeout: '5s' });
  const { components } = buildBlueprint(withBolt(tuned, { concurrency: 8, tickEvery: '2s' }), {});
  expect(components[1]).toMatchObject({ concurrency: 8, tickMs: 2000, timeoutMs: 5000 });
});

test('the graph follows the args, and each named input gets its handler', () => {
  const job = topology('job', (t, args) => {
    const s = t.spout('s', source, { parallelism: Number(args.n) });
    t.bolt('b', join, { inputs: { right: s.stream('odd').all(), left: s.byFields('n') } });
  });
  const { graph, components } = buildBlueprint(job, { n: '3' });
  expect(graph.components).toMatchObject([
    { parallelism: 3, tasks: 3, streams: [{ name: 'default' }, { name: 'odd' }] },
    {
      inputs: [
        { name: 'left', from: 's', stream: 'default', grouping: 'byFields', fields: ['n'] },
        { name: 'right', from: 's', stream: 'odd', grouping: 'all' },
      ],
    },
  ]);
  expect(components[1]).toMatchObject({
    inputs: [{ execute: join.inputs!.left }, { execute: join.inputs!.right }],
  });
});
