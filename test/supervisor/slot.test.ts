import { expect, it } from 'vitest';
import { EMPTY_SLOT, step } from '../../src/supervisor/slot.js';

const read = (membership: string, rest = {}) => ({
  type: 'read',
  wanted: 'run',
  membership,
  afterSilence: false,
  evicted: false,
  ...rest,
});
const EVENTS = {
  joined: read('joined'),
  notJoined: read('not-joined', { evicted: true }),
  reconnected: read('not-joined', { afterSilence: true }),
  unassigned: read('unassigned', { wanted: undefined }),
  replaced: read('unassigned', { wanted: undefined, afterSilence: true }),
  other: read('unassigned', { wanted: 'other' }),
  crash: { type: 'exited', exit: { orderly: false, cause: 'SIGKILL' } },
  exit: { type: 'exited', exit: { orderly: true, cause: 'exit code 0' } },
};

/** Plays "event@time" steps on a slot that launched at time 0, and lists the effects in the same form. */
function play(steps: string) {
  let state = step(EMPTY_SLOT, { ...EVENTS.notJoined, at: 0 }, 0)[0];
  return steps.split(' ').flatMap((text) => {
    const [name, time] = text.split('@');
    const at = Number(time);
    const [next, ...effects] = step(state, { ...(EVENTS[name] ?? { type: name }), at }, at);
    state = next;
    return effects.map((effect) => `${effect.reason ?? effect.type}@${at}`);
  });
}

const UP = 'launched@0 joined@100';

it.each([
  ['restarts at once after a first crash', `${UP} crash@200 joined@200`, 'report@200 launch@200'],
  [
    'backs off while its worker dies young',
    `${UP} crash@200 joined@200 launched@200 crash@300 notJoined@300 notJoined@549 notJoined@550`,
    'report@200 launch@200 report@300 launch@550',
  ],
  [
    'forgives a worker that lived a while',
    `${UP} crash@200 joined@200 launched@200 joined@300 crash@4000 joined@4000`,
    'report@200 launch@200 report@4000 launch@4000',
  ],
  [
    'makes no other run wait for a backoff',
    'launch-failed@0 notJoined@0 launch-failed@0 other@1',
    'launch@0 launch@1',
  ],
  ['reports no orderly exit', `${UP} exit@200 joined@200`, 'launch@200'],
  ['reports no exit of a worker whose run has ended', `${UP} crash@200 unassigned@200`, ''],
  ['shrugs off one stale read', `${UP} unassigned@200 joined@1200 notJoined@1300 joined@2300`, ''],
  [
    'kills an evicted worker, and restarts it',
    `${UP} notJoined@200 notJoined@1200 crash@1201 notJoined@1201`,
    'silent@1200 launch@1201',
  ],
  ['kills a worker that never joins', 'launched@0 notJoined@29999 notJoined@30000', 'never-joined@30000'],
  ['does not count an outage against the launch', 'launched@0 reconnected@60000 notJoined@62000', ''],
  [
    'gives an unassigned worker time to close',
    `${UP} unassigned@1000 unassigned@2000 other@23999 due@24000`,
    'stop@2000 slow-to-stop@24000',
  ],
  [
    'gives a worker that was given up little time',
    `${UP} replaced@1000 other@2000 due@3000`,
    'stop@2000 slow-to-stop@3000',
  ],
  ['stops its worker on a shutdown', `${UP} shut-down@200 shut-down@300 exit@400`, 'stop@200'],
])('a slot %s', (_, steps, effects) => {
  expect(play(steps).join(' ')).toBe(effects);
});
