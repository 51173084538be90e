import { expect, test } from 'vitest';
import { diagnoseTime } from '../../../src/cluster/metrics/time-diagnosis.js';

const ELEVEN = Date.UTC(2030, 0, 1, 11);
const TIMED = { late: 0, ahead: 0, neededLagMs: 0, lagMs: 0, stillMs: 0 };
const STALLED = { ...TIMED, waitsFor: 'rows', stillMs: 12_400, nextTimer: ELEVEN };
const split = (why, more = {}, task = {}) => ({
  time: { splits: [{ bolt: 'hourly', split: '', watermark: 5, why, ...more }] },
  ...task,
});

/** rows → parse → hourly → daily, and rows → audit. `rows` has a task for each entry. */
function findings({ rows = [split('quiet')], parse = {}, audit = {}, hourly = {}, daily = {}, ...more }) {
  const { stuck, status = 'active', at = ELEVEN + 60_000, unheard = 0, steps = [] } = more;
  const tasks = [
    ...rows.map((task) => ({ component: 'rows', ...task })),
    { component: 'parse', time: parse },
    { component: 'audit', time: audit },
    ...[hourly].flat().map((time) => ({ component: 'hourly', time: { ...STALLED, ...time } })),
    { component: 'daily', time: { ...TIMED, waitsFor: 'hourly', ...daily } },
  ].map((task, index) => ({ id: index + 1, blocked: 0, emittedPerSecond: 0, ...task }));
  const inputs = { rows: [], parse: ['rows'], audit: ['rows'], hourly: ['parse'], daily: ['hourly'] };
  const components = Object.entries(inputs).map(([name, from]) => {
    const times = tasks.filter(({ component }) => component === name).map(({ time }) => time);
    const total = (what) => (what in times[0] ? times.reduce((sum, time) => sum + time[what], 0) : undefined);
    return {
      name,
      kind: name === 'rows' ? 'spout' : 'bolt',
      inputs: from.map((from) => ({ from })),
      tasks: times.length + unheard,
      stuck: name === stuck,
      steps,
      late: total('late'),
      ahead: total('ahead'),
    };
  });
  if (more.declaredBackwards) {
    const parse = components.find(({ name }) => name === 'parse');
    components.push({ ...parse, name: 'split', stuck: stuck === 'split' });
    parse.inputs = [{ from: 'split' }];
  }
  return diagnoseTime({ name: 'top', status, at, components, tasks }).map(
    ({ message, advice }) => `${message}; ${advice}`,
  );
}

test('a wait names the bolt, its timer, how long, the split and what to do', () => {
  expect(findings({ rows: [split('quiet', { split: 'ORDERS' })] })).toEqual([
    'hourly cannot fire its next window or timer, due no sooner than 2030-01-01T11:00:00.000Z: it has waited 12 s for the split "ORDERS" of rows, which is quiet; if quiet means that nothing has happened, give rows "time.idleAfter" (or, for Kafka or JetStream, as its own option), and time goes on without it',
  ]);
});

const MOVING = { stillMs: 0 };
const DAILY_WAITS = { stillMs: 9000, nextTimer: ELEVEN };

test.each([
  [
    'a source that is filtered out',
    { rows: [split('unseen')] },
    /for rows, which emits .* the spouts "time"/,
  ],
  ['the same, before the window is due', { rows: [split('unseen')], at: ELEVEN - 1 }, /the spouts "time"/],
  [
    'a broker that is silent',
    { rows: [split('behind')] },
    /does not answer; check that rows can reach its broker/,
  ],
  ['times that stand still', { rows: [split('reading')] }, /none with a later time.*natstorm tap top rows/],
  ['finite input with no lag', { rows: [split('finite')] }, /for the end of rows.*"time.lag"/],
  [
    'files not begun',
    { rows: [split('unread', { split: '*.log' })] },
    /"\*.log" of rows, which has not been/,
  ],
  ['a spout that is caught up', { rows: [split('following'), split('following')] }, /read all .*idleAfter/],
  [
    'the slowest task that does not follow',
    { rows: [split('following', { watermark: 1 }), split('reading'), split('quiet', { watermark: 3 })] },
    /for task 3 of rows, which is quiet;/,
  ],
  [
    'a task that has given no time',
    { rows: [split('quiet'), split('quiet', { watermark: undefined })] },
    /task 2 of rows, which is quiet and has given no time yet/,
  ],
  [
    'a quiet split of a busy task',
    { rows: [split('quiet', { split: '3' }, { emittedPerSecond: 9 })] },
    /the split "3" of rows.*out.caughtUp/,
  ],
  ['a blocked spout', { rows: [split('quiet', {}, { blocked: 1 })] }, /which is blocked by a bolt/],
  ['a stuck spout', { stuck: 'rows' }, /for rows, which is retrying.*natstorm errors top/],
  ['a stuck bolt on the way', { stuck: 'parse' }, /for parse, which is retrying/],
  [
    'one that was declared after its reader',
    { stuck: 'split', declaredBackwards: true },
    /for split, which is retrying/,
  ],
  ['a bolt that holds tuples', { parse: { holdingMs: 9000 } }, /which parse has queued, held or batched/],
  ['no bolt off the way', { stuck: 'audit', audit: { holdingMs: 9000 } }, /for rows, which is quiet/],
  ['the earliest timer of any task', { hourly: [{}, { nextTimer: ELEVEN - 1000 }] }, /10:59:59/],
  ['the hold of a timed bolt', { hourly: MOVING, daily: DAILY_WAITS }, /^daily .* for hourly, .*"time.hold"/],
  [
    'the source behind a timed bolt',
    { hourly: { nextTimer: undefined }, daily: DAILY_WAITS },
    /^daily .* 9 s for rows, which is quiet/,
  ],
  [
    'a spout that is held back',
    { hourly: MOVING, rows: [{ time: { heldBack: true } }] },
    /^rows is held back/,
  ],
  [
    'late tuples, with the most lag that a task needed',
    { hourly: [2500, 6100].map((neededLagMs) => ({ ...MOVING, late: 2, neededLagMs })) },
    /^hourly has had 4 late tuples; .* lag of '7s' or more$/,
  ],
  [
    'tuples that are ahead, in any status',
    { rows: [{ time: { ahead: 1 } }], status: 'inactive' },
    /^rows has had 1 tuple dated too far ahead.*"time.maxAhead"/,
  ],
  ["a flow's idleAfter", { steps: ['map'] }, /give rows "idleAfter" in eventTime\(\)/],
  ["a flow's lag", { steps: ['map'], hourly: { ...MOVING, late: 1 } }, /give eventTime\(\) a lag of/],
])('it names %s', (_, situation, expected) => {
  expect(findings(situation)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  ['a short wait', { hourly: { stillMs: 5900 } }],
  ['a bolt with nothing to fire', { hourly: { nextTimer: undefined } }],
  ['a quiet source, before the window is due by the clock', { at: ELEVEN - 1 }],
  ['the same, within the lag', { hourly: { lagMs: 120_000 } }],
  ['an inactive topology', { status: 'inactive' }],
  ['sources that are all idle', { hourly: { waitsFor: undefined } }],
  ["another bolt's split", { rows: [split('quiet', { bolt: 'other' })] }],
  ['a spout whose slowest task may not have answered', { rows: [split('following')], unheard: 1 }],
])('it says nothing of %s', (_, situation) => {
  expect(findings(situation)).toEqual([]);
});

test.each([
  [0, '1ms'],
  [1010, '1010ms'],
  [2000, '2s'],
  [119_001, '120s'],
  [120_001, '3m'],
  [3 * 86_400_000, '3d'],
])('a lag of %i ms is written as %s', (neededLagMs, lag) => {
  expect(findings({ hourly: { ...MOVING, late: 1, neededLagMs } })[0]).toContain(`'${lag}'`);
});
