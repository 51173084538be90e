import { expect, test } from 'vitest';
import { advanced } from '../../../src/cluster/transitions.js';
import { Lifecycle } from '../../../src/worker/coordinator/lifecycle.js';
import { versionOf } from '../../../src/worker/model/messages.js';

const RECORD = {
  generation: 1,
  command: 1,
  wanted: 'active',
  started: false,
  drainLimitMs: 10_000,
  workers: [{ token: 'w', executors: [] }],
  positions: [],
  setbacks: [],
};

/** A lifecycle with one worker that does as it is told, unless `worker` says otherwise. */
class Play {
  lines: string[] = [];
  worker: Record<string, unknown> = {};
  private now = 0;
  private sequence = 0;
  private obeyed = { following: 0, done: 0, ready: true, clean: true, ended: false };
  private readonly lifecycle: Lifecycle;

  constructor(
    traits,
    private record = RECORD,
  ) {
    this.lifecycle = new Lifecycle(record, { finishers: [], ...traits });
    this.feed({ type: 'time' });
  }

  change(changes) {
    this.record = { ...this.record, ...changes, command: this.record.command + 1 };
    this.feed({ type: 'record', record: this.record });
  }

  report(worker) {
    this.worker = worker;
    this.feed(this.nextReport());
  }

  wake() {
    this.now = this.lifecycle.wakeAt;
    this.feed({ type: 'time' });
  }

  private feed(first) {
    const events = [first];
    for (const event of events)
      for (const effect of this.lifecycle.handle(event, this.now)) events.push(...this.carryOut(effect));
  }

  private carryOut({ type, order, transition, saved }) {
    if (type === 'commit') return (this.lines.push(`commit ${saved.checkpoint}`), [{ type: 'committed' }]);
    if (type === 'write') {
      const { as, outcome, drained } = transition;
      this.lines.push([transition.type, as, outcome?.kind, drained && 'drained'].filter(Boolean).join(' '));
      this.record = advanced(this.record, transition, []);
      // A new generation has a lifecycle of its own.
      return this.record.generation > 1 ? [] : [{ type: 'written', record: this.record }];
    }
    if (order.type === 'checkpoint') {
      const saved = { checkpoint: order.begun, tasks: [] };
      Object.assign(this.obeyed, { checkpointVersion: versionOf(order), saved, written: order.committed });
    } else if (order.step > this.obeyed.following) {
      this.lines.push(`order ${order.mode}${order.finishThrough ? ` ${order.finishThrough}` : ''}`);
      Object.assign(this.obeyed, { following: order.step, done: order.step });
    }
    return [this.nextReport()];
  }

  private nextReport() {
    const sequence = ++this.sequence;
    return { type: 'report', generation: 1, token: 'w', sequence, ...this.obeyed, ...this.worker };
  }
}

const CHECKPOINTED = { checkpointMs: 1000 };
const KILL = { wanted: 'killed' };
const move = (more = {}) => ({ move: { id: 'm', workers: [], ...more } });

test.each([
  ['acking', {}, ['order wait', 'started', 'order run', 'reached']],
  ['checkpoints', CHECKPOINTED, ['order wait', 'commit 1', 'started', 'order run', 'reached']],
])('a run starts under %s', (_, traits, expected) => {
  expect(new Play(traits).lines).toEqual(expected);
});

test.each([
  {
    name: 'checkpoints come by themselves',
    traits: CHECKPOINTED,
    act: (play) => (play.wake(), play.wake()),
    expected: ['commit 2', 'commit 3'],
  },
  {
    name: 'a pause drains first, and can be ended',
    act: (play) => (play.change({ wanted: 'inactive' }), play.change({ wanted: 'active' })),
    expected: ['order drain', 'order pause', 'reached', 'order run', 'reached'],
  },
  {
    name: 'a drain goes round again while trees are pending',
    act(play) {
      play.worker = { clean: false };
      play.change({ wanted: 'inactive' });
      play.report({});
      play.wake();
    },
    expected: ['order drain', 'order drain', 'order pause', 'reached'],
  },
  {
    name: 'a pause that cannot drain interrupts the generation',
    act: (play) => (play.report({ done: 0 }), play.change({ wanted: 'inactive' }), play.wake()),
    expected: ['order drain', 'interrupted'],
  },
  {
    name: 'the end of input finishes each bolt in turn',
    traits: { finishers: [1, 3] },
    act: (play) => (play.report({ ended: true }), play.report({ ended: true, closed: {} })),
    expected: [
      ...['order run', 'reached', 'order end', 'positions', 'order end 1', 'order end 3'],
      ...['closing completed', 'ended completed'],
    ],
  },
  {
    name: 'a sink that fails as it closes fails the run',
    act: (play) => play.report({ ended: true, closed: { error: { message: 'no' } } }),
    expected: ['order run', 'reached', 'order end', 'positions', 'closing completed', 'ended failed'],
  },
  {
    name: 'a kill drains, and notes that the last batches are written',
    traits: CHECKPOINTED,
    act: (play) => (play.change(KILL), play.report({ closed: {} })),
    expected: ['order drain', 'commit 2', 'commit 3', 'closing killed drained', 'ended killed'],
  },
  {
    name: 'a kill gives up on a drain, and then on a worker that does not close',
    act: (play) => (play.report({ done: 0 }), play.change(KILL), play.wake(), play.wake()),
    expected: ['order drain', 'closing killed', 'ended killed'],
  },
  {
    name: 'a move drains, and releases the tasks',
    act: (play) => play.change(move()),
    expected: ['order drain', 'positions', 'order release', 'moved'],
  },
  {
    name: 'a move does not wait for a call that is stuck',
    act: (play) => (play.report({ done: 0 }), play.change(move()), play.report({ done: 0, stuck: true })),
    expected: ['order drain', 'positions', 'order release'],
  },
])('$name', ({ traits = {}, act, expected }) => {
  const play = new Play(traits);
  play.lines = [];
  act(play);
  expect(play.lines).toEqual(expected);
});

test('after a rollback, the run waits out the backoff of the call that caused it', () => {
  const checkpoint = { stamp: [4, 1] };
  const setbacks = [{ checkpoint: 4, waitMs: 700 }];
  const play = new Play(CHECKPOINTED, { ...RECORD, started: true, checkpoint, setbacks });
  expect(play.lines).toEqual(['order wait']);
  play.wake();
  expect(play.lines).toEqual(['order wait', 'order run', 'reached']);
});
