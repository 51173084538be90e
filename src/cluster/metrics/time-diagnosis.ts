import type { SlowestSplit } from '../messages/watch.js';
import type { Finding } from './diagnosis.js';
import { inGraphOrder } from '../../graph/order.js';
import { counted, duration, HELD_BACK } from '../../values/quantities.js';
import type { ComponentMetrics, Measurements, TaskMetrics } from './measurements.js';

/** A shorter wait is not reported, since a caught-up split takes 5 s to start following the others. */
const LEAST_WAIT_MS = 6000;
const LAG_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

/** Why a timed bolt's watermark stands still. */
interface Cause {
  /** What it waits for, and what that is doing. */
  readonly awaited: string;
  readonly advice: string;
  /** Set if the source's next tuple may end the wait. Such a wait is reported only once the clock has passed the timer. */
  readonly ordinary?: true;
}

/** What windows and timers wait for, and which tuples were late or too far ahead, in words. */
export function diagnoseTime(measured: Measurements): Finding[] {
  const { components, status } = measured;
  // In any other status, time stands still for the reason that the status gives.
  const waiting = status === 'active' ? components : [];
  return [
    ...waiting.flatMap((own) => waitOf(own.name, measured) ?? holdBackOf(own.name, measured) ?? []),
    ...components.flatMap((own) => latenessOf(own, measured) ?? []),
    ...components.flatMap((own) => aheadOf(own) ?? []),
  ];
}

function waitOf(bolt: string, measured: Measurements): Finding | undefined {
  const stalled = stalledTasks(bolt, measured).filter(({ time }) => time!.nextTimer !== undefined);
  const first = least(stalled, ({ time }) => time!.nextTimer!);
  const cause = first && causeOf(first, measured);
  if (!cause) return undefined;
  const { stillMs, nextTimer, lagMs = 0 } = first.time!;
  if (cause.ordinary && nextTimer! + lagMs > measured.at) return undefined;
  const waited = duration(Math.floor(stillMs! / 1000) * 1000);
  // A session's timer is set before its end, which a further tuple may move.
  const due = new Date(nextTimer!).toJSON();
  return {
    kind: 'waiting',
    component: bolt,
    message: `${bolt} cannot fire its next window or timer, due no sooner than ${due}: it has waited ${waited} for ${cause.awaited}`,
    advice: cause.advice,
  };
}

function causeOf({ component: bolt, time }: TaskMetrics, measured: Measurements): Cause | undefined {
  const source = measured.components.find(({ name }) => name === time!.waitsFor);
  if (!source) return undefined;
  const way = wayBetween(source.name, bolt, measured);
  const stuck = [source, ...way].find((own) => own.stuck);
  if (stuck) {
    const advice = `see "natstorm errors ${measured.name}"`;
    return { awaited: `${stuck.name}, which is retrying a call that keeps failing`, advice };
  }
  const holds = ({ time }: TaskMetrics): boolean => (time?.holdingMs ?? 0) >= LEAST_WAIT_MS;
  const holder = way.find(({ name }) => tasksOf(name, measured).some(holds));
  if (holder) {
    return {
      awaited: `earlier tuples, which ${holder.name} has queued, held or batched`,
      advice: `have ${holder.name} finish with them sooner; if its tick or flush passes none on, give it "batches: false"`,
    };
  }
  if (source.kind === 'spout') return splitCause(source, bolt, measured);
  const [upstream] = stalledTasks(source.name, measured);
  if (upstream) return causeOf(upstream, measured);
  return {
    awaited: `${source.name}, whose open windows or timers may yet emit an earlier time`,
    advice: `if what ${source.name} emits is never that old, give it a "time.hold"`,
    ordinary: true,
  };
}

function splitCause(spout: ComponentMetrics, bolt: string, measured: Measurements): Cause | undefined {
  const { name } = spout;
  const timed = measured.components.find((own) => own.name === bolt)!;
  const all = tasksOf(name, measured).flatMap((task) =>
    (task.time?.splits ?? []).filter((split) => split.bolt === bolt).map((split) => ({ ...split, task })),
  );
  const awaited = all.filter(({ why }) => why !== 'following');
  const slowest = least(awaited, ({ watermark }) => watermark ?? -Infinity);
  const idleAdvice = `if quiet means that nothing has happened, give ${name} ${optionOf(timed, 'idleAfter')} (or, for Kafka or JetStream, as its own option), and time goes on without it`;
  if (!slowest) {
    // The slowest task may be one whose worker gave no figures.
    if (all.length === 0 || tasksOf(name, measured).length < spout.tasks) return undefined;
    return { awaited: `${name}, which has read all there is`, advice: idleAdvice, ordinary: true };
  }

  const { task, why, watermark } = slowest;
  const split = splitName(slowest, task, spout);
  if (why === 'finite') {
    return {
      awaited: `the end of ${name}, as finite input with no lag stated may be in any order`,
      advice: `for results on the way, state a ${optionOf(timed, 'lag')}: 0 says that each split is sorted`,
    };
  }
  if (why === 'unread') {
    return {
      awaited: `${split}, which has not been begun and may hold any time`,
      advice: 'nothing needs doing: time moves once every split has been begun',
    };
  }
  if (task.blocked >= HELD_BACK) {
    const advice = 'time moves as the bottleneck makes room';
    return { awaited: `${split}, which is blocked by a bolt that has no room`, advice, ordinary: true };
  }
  if (why === 'behind') {
    return {
      awaited: `${split}, whose source has more to give, or does not answer`,
      advice: `check that ${name} can reach its broker: "natstorm errors ${measured.name}" shows what it has met`,
    };
  }
  if (why === 'unseen') {
    return {
      awaited: `${split}, which emits tuples, but none of them reaches ${bolt} with a time`,
      advice: `if a bolt on the way filters them out, give the spouts "time" with the same field, as in "t.spout('${name}', spout, { time: { field } })"`,
    };
  }
  if (why === 'reading') {
    return {
      awaited: `${split}, which emits tuples, but none with a later time`,
      advice: `look at their times with "natstorm tap ${measured.name} ${name}"`,
      ordinary: true,
    };
  }
  const quiet = `${split}, which is quiet${watermark === undefined ? ' and has given no time yet' : ''}`;
  // A task that emits from its other splits is never idle.
  const advice =
    task.emittedPerSecond > 0 && slowest.split !== ''
      ? `if that split has nothing left, have the spout say so with "out.caughtUp(split)" or "out.endSplit(split)"`
      : idleAdvice;
  return { awaited: quiet, advice, ordinary: true };
}

function splitName({ split }: SlowestSplit, task: TaskMetrics, spout: ComponentMetrics): string {
  const reader = spout.tasks > 1 ? `task ${task.id} of ${spout.name}` : spout.name;
  return split === '' ? reader : `the split ${JSON.stringify(split)} of ${reader}`;
}

function holdBackOf(spout: string, measured: Measurements): Finding | undefined {
  if (!tasksOf(spout, measured).some(({ time }) => time?.heldBack)) return undefined;
  return {
    kind: 'waiting',
    component: spout,
    message: `${spout} is held back: it has run far ahead of a slower source in event time`,
    advice: 'nothing needs doing: that keeps open windows bounded, and it reads on as the other catches up',
  };
}

function latenessOf({ name, late, steps }: ComponentMetrics, measured: Measurements): Finding | undefined {
  if (!late) return undefined;
  const neededMs = Math.max(...tasksOf(name, measured).map(({ time }) => time?.neededLagMs ?? 0));
  return {
    kind: 'late',
    component: name,
    message: `${name} has had ${counted(late, 'late tuple')}`,
    advice: `to cover that much disorder, give ${steps.length > 0 ? 'eventTime()' : 'its "time"'} a lag of '${lagCovering(neededMs)}' or more`,
  };
}

function aheadOf(own: ComponentMetrics): Finding | undefined {
  const { name, ahead } = own;
  if (!ahead) return undefined;
  return {
    kind: 'ahead',
    component: name,
    message: `${name} has had ${counted(ahead, 'tuple')} dated too far ahead of the clock, or of the broker's append time`,
    advice: `such a tuple keeps its own window, and moves no time: check the clock and zone of its producer, or raise ${optionOf(own, 'maxAhead')}`,
  };
}

/** An option of event time, as the user writes it. Only a flow's components have steps. */
function optionOf({ steps }: ComponentMetrics, option: string): string {
  return steps.length > 0 ? `"${option}" in eventTime()` : `"time.${option}"`;
}

/** As a user would write it, rounded up by less than a half. */
function lagCovering(ms: number): string {
  const [unit, unitMs] = LAG_UNITS.find(([, size]) => ms >= 2 * size) ?? ['ms', 1];
  return `${Math.max(1, Math.ceil(ms / unitMs))}${unit}`;
}

/** The bolts that a source's time goes through, in order, and the timed bolt itself. */
function wayBetween(source: string, bolt: string, measured: Measurements): ComponentMetrics[] {
  const isTimed = ({ late }: ComponentMetrics): boolean => late !== undefined;
  const ordered = inGraphOrder(measured);
  const after = new Set([source]);
  for (const own of ordered)
    if (!isTimed(own) && own.inputs.some(({ from }) => after.has(from))) after.add(own.name);
  const before = new Set([bolt]);
  for (const own of ordered.toReversed()) {
    if (!before.has(own.name) || own.name === source) continue;
    for (const { from } of own.inputs) if (after.has(from)) before.add(from);
  }
  return ordered.filter(({ name }) => before.has(name) && name !== source);
}

function stalledTasks(bolt: string, measured: Measurements): TaskMetrics[] {
  return tasksOf(bolt, measured).filter(({ time }) => (time?.stillMs ?? 0) >= LEAST_WAIT_MS);
}

function tasksOf(name: string, { tasks }: Measurements): TaskMetrics[] {
  return tasks.filter(({ component }) => component === name);
}

function least<Item>(items: readonly Item[], by: (item: Item) => number): Item | undefined {
  return items.reduce<Item | undefined>(
    (best, item) => (best && by(best) <= by(item) ? best : item),
    undefined,
  );
}
