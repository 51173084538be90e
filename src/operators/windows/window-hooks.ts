/** What `windowedBolt` and `windowedJoin` have in common as bolts. */
import { bolt, fatal, type Bolt, type Timers } from '../../api/index.js';
import { quote, quoteAll, TopologyError } from '../../toolkit.js';
import { WindowTask, type WindowPlan } from './window-task.js';

const SHARED_SETTINGS = 'window key time fields streams timeout retry prepare execute finish cleanup'.split(
  ' ',
);

/** Makes the bolt. `intake` has the caller's own settings, and the hooks that add its tuples to windows. */
export function boltFor(plan: WindowPlan, intake: Pick<Bolt, 'keyedBy' | 'execute' | 'inputs'>): unknown {
  const timed = {
    takesLate: true,
    holdTime: (watermark: number, task: WindowTask) => task.holdTime(watermark),
  };
  return bolt({
    ...(intake as object),
    async prepare(task) {
      const windows = new WindowTask(task, plan);
      windows.self = await plan.user.prepare?.({ ...task, timers: readOnly(task.timers) });
      return windows;
    },
    ...(plan.user.time && timed),
    onTimer: (timer, out, task) => task.onTimer(timer, out),
    finish: (out, task) => plan.user.finish?.(out, task.self),
    cleanup: (task) => plan.user.cleanup?.(task.self),
  });
}

export function checkSettings(maker: string, definition: { execute?: unknown }, own: string): void {
  const known = [...SHARED_SETTINGS, own];
  const unknown = Object.keys(definition).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new TopologyError(`${maker} has no setting ${quote(unknown)}; it takes ${quoteAll(known)}`);
  if (typeof definition.execute !== 'function')
    throw new TopologyError(`${maker} has no execute: give it one`);
}

function readOnly(timers: Timers): Timers {
  const refuse = (): never => {
    throw fatal('the timers of a windowed bolt belong to its windows: set yours in a bolt with onTimer');
  };
  return {
    set: refuse,
    get: refuse,
    delete: refuse,
    now: () => timers.now(),
    watermark: () => timers.watermark(),
    endOfInput: () => timers.endOfInput(),
  };
}
