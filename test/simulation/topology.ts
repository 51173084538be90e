import { bolt, spout, topology } from '../../src/api/index.js';
import { sleep } from '../../src/platform/clock.js';
import { stageOf } from './checkpointed-topology.js';
import type { Dice } from './dice.js';
import { readings, stepOf } from './event-time/components.js';
import type { Ledger } from './invariants/ledger.js';
import type { Execution } from './invariants/lineage.js';
import type { BoltPlan, SpoutPlan, TopologyPlan } from './topology-plan.js';
import type { Process } from './world/process.js';

const FIELDS = ['id', 'key', 'padding'];
const KEYS = 5;
const MISHAP_CHANCE = 0.06;
const POISON_EVERY = 41;
/** In a large tree some tuple nearly always fails, so there has to be an end to it. */
const MOST_FAILS = 10;

export interface Setting<Book = Ledger> {
  readonly plan: TopologyPlan;
  readonly ledger: Book;
  readonly process: Process;
  readonly dice: Dice;
}

/** The user's code, as one worker loads it. It tells the ledger of all that it does. */
export function topologyOf(setting: Setting, broken: boolean) {
  const { plan } = setting;
  const [spoutOf, boltOf] = plan.timed ? [readings, stepOf] : [numbers, plan.checkpointMs ? stageOf : relay];
  const placing = ({ parallelism, tasks, thread, needs }) => ({ parallelism, tasks, thread, needs });
  function build(t) {
    for (const source of plan.spouts) {
      const time = source.time && { field: 'at', lag: source.time.lagMs };
      t.spout(source.name, spoutOf(source, setting), { ...placing(source), time });
    }
    for (const step of plan.bolts) {
      const inputs = step.inputs.map(({ from, grouping }) => grouped(t.from(from), grouping));
      const fault = broken &&
        step === plan.bolts.at(-1) && { prepare: () => Promise.reject(new Error('broken')) };
      t.bolt(
        step.name,
        { ...boltOf(step, setting), ...fault },
        {
          ...placing(step),
          inputs: step.kind === 'join' ? { left: inputs[0], right: inputs[1] } : inputs,
          concurrency: step.concurrency,
          tickEvery: step.tickMs && `${step.tickMs}ms`,
          timeout: step.mishaps.includes('hang') ? '1s' : '10m',
          retry: step.attempts && { attempts: step.attempts },
        },
      );
    }
  }
  return topology(plan.name, build, { checkpointEvery: plan.checkpointMs && `${plan.checkpointMs}ms` });
}

function grouped(stream, grouping: string) {
  if (grouping === 'custom') return stream.custom(({ id }, tasks) => id % tasks);
  return stream[grouping]('key');
}

/** Returns the task's way to emit a tuple that the ledger has made. */
function emitterOf(task, { plan }: Setting, padding = '') {
  const direct = plan.bolts.find(({ inputs }) =>
    inputs.some(({ from, grouping }) => from === task.component && grouping === 'direct'),
  );
  const targets = direct && task.tasksOf(direct.name);
  return (out, { id }, options = {}) =>
    out.emit({ id, key: id % KEYS, padding }, { ...options, task: targets?.[id % targets.length] });
}

function numbers(source: SpoutPlan, setting: Setting) {
  const { plan, ledger, process } = setting;
  const dueInMs = ({ next }) =>
    next < source.numbers
      ? ledger.msUntil(plan.submitAt + Math.floor(next / source.burst) * source.gapMs)
      : Infinity;

  function emitNext(out, self) {
    if (self.failed.length === 0 && dueInMs(self) > 0) {
      if (plan.ends && self.next === source.numbers) out.end();
      return;
    }
    const number = self.failed.shift() ?? self.next++;
    self.emit(out, ledger.read(self.owner, number), { id: source.hooks === 'none' ? undefined : number });
  }

  async function awaitNext(out, self) {
    const over = plan.ends && self.next === source.numbers;
    if (self.failed.length === 0 && !over && dueInMs(self) > 0) {
      await new Promise((resolve) => {
        self.wake = resolve;
        if (dueInMs(self) < Infinity) process.after(dueInMs(self) + 1, resolve);
      });
    }
    if (self.signal.aborted) return;
    emitNext(out, self);
    if (source.readies) await out.ready();
    // For a while, a tuple is out that the position does not cover yet.
    if (self.next % 3 === 0) await sleep(process, 20);
  }

  const ack = (number, self) => ledger.acked(self.owner, number);
  const fail = (number, self) => {
    ledger.handedBack(self.owner, number);
    self.failed.push(number);
    self.wake?.();
  };
  return spout({
    fields: FIELDS,
    open: (task) => ({
      owner: ledger.opened(task, process),
      emit: emitterOf(task, setting, 'x'.repeat(source.padding)),
      signal: task.signal,
      next: task.position ?? 0,
      failed: [],
    }),
    nextTuple: source.awaits ? awaitNext : emitNext,
    position: (self) => self.next,
    close: (self) => ledger.closed(self.owner),
    ...{ none: {}, ack: { ack }, 'ack and fail': { ack, fail } }[source.hooks],
  });
}

function relay(step: BoltPlan, setting: Setting) {
  const { ledger, process, dice } = setting;
  const befalls = (mishap) => step.mishaps.includes(mishap) && dice.chance(MISHAP_CHANCE);

  function finishUp(executions: Execution[], out, self, anchors?) {
    for (let copy = 0; copy < step.fanOut; copy++)
      self.emit(out, ledger.derive(self.owner, executions), { anchors });
    for (const execution of executions) ledger.processed(execution);
  }

  function release(out, self) {
    const batch = self.held.splice(0);
    if (batch.length === 0) return;
    const anchors = batch.map(({ held }) => held);
    finishUp(
      batch.map(({ execution }) => execution),
      out,
      self,
      anchors,
    );
    for (const held of anchors) out.ack(held);
  }

  function handle(execution: Execution, out, self) {
    const poisoned = step.mishaps.includes('poison') && execution.tuple.id % POISON_EVERY === 0;
    if (poisoned || befalls('throw')) {
      // A call that throws has no output, whatever it has emitted.
      if (step.fanOut > 0) self.emit(out, ledger.discarded(self.owner));
      ledger.threw(execution, poisoned);
      throw new Error('a mishap');
    }
    if (befalls('reject')) {
      ledger.rejected(execution);
      out.reject('a mishap');
    } else if (befalls('fail') && ledger.fails < MOST_FAILS) {
      ledger.failed(execution);
      out.fail('a mishap', step.batch > 0 ? out.hold() : undefined);
    } else if (step.batch === 0) finishUp([execution], out, self);
    else if (self.held.push({ execution, held: out.hold() }) >= step.batch) release(out, self);
  }

  async function handleLater(execution: Execution, out, self) {
    if (befalls('hang')) {
      ledger.threw(execution, false);
      return new Promise(() => {});
    }
    await sleep(process, dice.scale(1, step.longestCallMs));
    out.signal.throwIfAborted();
    handle(execution, out, self);
  }

  function tick(out, self) {
    if (step.batch > 0) release(out, self);
    else if (step.fanOut > 0) self.emit(out, ledger.derive(self.owner, []));
  }

  return bolt({
    fields: FIELDS,
    async prepare(task) {
      await sleep(process, dice.scale(1, 100));
      return { owner: ledger.opened(task, process), emit: emitterOf(task, setting), held: [] };
    },
    execute: ({ id, key }, out, self) =>
      (step.longestCallMs > 0 ? handleLater : handle)(ledger.began(self.owner, id, key), out, self),
    cleanup: (self) => ledger.closed(self.owner),
    ...(step.tickMs && { tick }),
    ...(step.flushes && { flush: release }),
    ...(step.finishes && { finish: (_out, self) => ledger.finished(self.owner) }),
  });
}
