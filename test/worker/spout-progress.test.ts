import { bolt, flow, spout, topology } from 'natstorm';
import { testTopology } from 'natstorm/testing';
import { expect, test } from 'vitest';
import { LocalRig, NAME } from '../support/local-rig.js';

test.each(['at-least-once', 'exactly-once'] as const)(
  '%s: a spout is told of a position only once all before it is done',
  async (guarantee) => {
    const told: number[] = [];
    let isStuck = true;
    const numbers = spout({
      fields: ['n'],
      open: (task) => ({ next: (task.position as number) ?? 0, until: task.now() + 3000, task }),
      nextTuple: (out, self) =>
        self.next < (self.task.now() < self.until ? 3 : 9) && out.emit({ n: self.next++ }),
      position: ({ next }) => next,
      processed: (position) => void told.push(position),
    });
    const slow = bolt({
      tickEvery: '100ms',
      prepare: () => [],
      execute: ({ n }, out, held) => n === 5 && held.push(out.hold()),
      tick: (out, held) => isStuck || held.splice(0).forEach((one) => out.ack(one)),
    });
    const run = await testTopology(
      topology(
        'told',
        (t) => void t.bolt('slow', slow, { inputs: [t.spout('numbers', numbers).shuffle()] }),
        { guarantee },
      ),
    );
    await run.advance('10s');
    expect(told.at(-1)).toBe(3);
    isStuck = false;
    await run.advance('5s');
    expect(told.at(-1)).toBe(9);
  },
);

test('event time waits for a split that is behind, though it was caught up, or has yet to emit', async () => {
  const says = { quiet: 'caughtUp', added: undefined };
  const times = [0];
  const source = spout({
    fields: ['at'],
    defaultTasks: 3,
    open: (task) => task,
    splits: ({ index }) => (index === 2 ? ['busy', 'quiet'] : []),
    nextTuple(out, { index }) {
      if (index !== 2) return;
      for (const [split, statement] of Object.entries(says)) if (statement) out[statement](split);
      if (times.length > 0) out.emit({ at: times.shift() }, { split: 'busy' });
    },
    position: () => 0,
  });
  const starts = [];
  const run = await testTopology(
    flow('waits', (f) => {
      f.from('source', source)
        .eventTime(({ at }) => at, { lag: 0 })
        .keyBy(() => 'all')
        .window({ length: '1s' })
        .aggregate('count', (a) => ({ n: a.count() }))
        .tap(({ start }) => starts.push(start));
    }),
  );
  const after = async (at: number, statements: object) => {
    Object.assign(says, statements);
    times.push(at);
    await run.advance('8s');
    return starts;
  };
  expect(await after(1000, {})).toEqual([0]);
  expect(await after(2000, { quiet: 'behind' })).toEqual([0]);
  expect(await after(3000, { quiet: 'caughtUp', added: 'behind' })).toEqual([0]);
  expect(await after(4000, { added: 'caughtUp' })).toEqual([0, 1000, 2000, 3000]);
});

test('a split that its spout says is behind is not shown as quiet, until it has emitted again', async () => {
  const [rig, steps] = [new LocalRig(), []];
  const source = spout({ fields: ['at'], nextTuple: (out) => steps.shift()?.(out), position: () => 0 });
  const timed = bolt({ time: { field: 'at' }, execute() {} });
  await rig.chain(source, timed);
  const whyAfter = async (step) => {
    steps.push(step);
    await rig.advance(3000);
    const { workers } = await rig.drive(rig.client.totals(NAME));
    return workers.flatMap(({ tasks }) => tasks).flatMap(({ time }) => time?.splits?.[0]?.why ?? []);
  };
  expect(await whyAfter((out) => out.behind())).toEqual(['behind']);
  expect(await whyAfter((out) => out.emit({ at: 1 }))).toEqual(['quiet']);
});
