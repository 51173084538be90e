import { expect, it } from 'vitest';
import { EMPTY_SLOT, step } from '../../src/supervisor/slot.js';

const look = (standing: string, rest = {}) => ({
  type: 'looked',
  wanted: 'run',
  standing,
  afterSilence: false,
  evicted: false,
  ...rest,
});
const EVENTS = {
  listed: look('listed'),
  unlisted: look('unlisted', { evicted: true }),
  reconnected: look('unlisted', { afterSilence: true }),
  dismissed: look('dismissed', { wanted: undefined }),
  replaced: look('dismissed', { wanted: undefined, afterSilence: true }),
  other: look('dismissed', { wanted: 'other' }),
  crash: { type: 'exited', exit: { orderly: false, cause: 'SIGKILL' } },
  exit: { type: 'exited', exit: { orderly: true, cause: 'exit code 0' } },
};

/** Plays "event@time" steps on a slot that launched at time 0, and lists the effects in the same form. */
function play(steps: string) {
  let state = step(EMPTY_SLOT, { ...EVENTS.unlisted, at: 0 }, 0)[0];
  return steps.split(' ').flatMap((text) => {
    const [name, time] = text.split('@');
    const at = Number(time);
    const [next, ...effects] = step(state, { ...(EVENTS[name] ?? { type: name }), at }, at);
    state = next;
    return effects.map((effect) => `${effect.reason ?? effect.type}@${at}`);
  });
}

const UP = 'launched@0 listed@100';

it.each([
  ['restarts at once after a first crash', `${UP} crash@200 listed@200`, 'report@200 launch@200'],
  [
    'backs off while its worker dies young',
    `${UP} crash@200 listed@200 launched@200 crash@300 unlisted@300 unlisted@549 unlisted@550`,
    'report@200 launch@200 report@300 launch@550',
  ],
  [
    'forgives a worker that lived a while',
    `${UP} crash@200 listed@200 launched@200 listed@300 crash@4000 listed@4000`,
    'report@200 launch@200 report@4000 launch@4000',
  ],
  [
    'makes no other run wait for a backoff',
    'launch-failed@0 unlisted@0 launch-failed@0 other@1',
    'launch@0 launch@1',
  ],
  ['reports no orderly exit', `${UP} exit@200 listed@200`, 'launch@200'],
  ['reports no exit of a worker whose run has ended', `${UP} crash@200 dismissed@200`, ''],
  ['shrugs off one stale read', `${UP} dismissed@200 listed@1200 unlisted@1300 listed@2300`, ''],
  [
    'kills an evicted worker, and restarts it',
    `${UP} unlisted@200 unlisted@1200 crash@1201 unlisted@1201`,
    'silent@1200 launch@1201',
  ],
  ['kills a worker that never joins', 'launched@0 unlisted@29999 unlisted@30000', 'never-joined@30000'],
  ['does not count an outage against the launch', 'launched@0 reconnected@60000 unlisted@62000', ''],
  [
    'gives a dismissed worker time to close',
    `${UP} dismissed@1000 dismissed@2000 other@23999 due@24000`,
    'stop@2000 slow-to-stop@24000',
  ],
  [
    'gives a worker that was given up little time',
    `${UP} replaced@1000 other@2000 due@3000`,
    'stop@2000 slow-to-stop@3000',
  ],
  ['stops its worker when halted', `${UP} halt@200 halt@300 exit@400`, 'stop@200'],
])('a slot %s', (_, steps, effects) => {
  expect(play(steps).join(' ')).toBe(effects);
});
