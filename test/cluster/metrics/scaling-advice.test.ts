import { expect, test } from 'vitest';
import { metricsBetween } from '../../../src/cluster/metrics/report.js';
import { dealTasks } from '../../../src/nimbus/scheduling/dealing.js';
import { chain } from '../../support/graphs.js';

const SECONDS = 10;
const FAILURES = { threw: 0, timedOut: 0, failed: 0, rejected: 0, lost: 0 };
const NO_LATENCY = { count: 0, sum: 0, buckets: [] };

/**
 * The advice for read → work → save, after ten seconds at 1,000 tuples a second. A component's `cores` is what all its
 * tasks compute together, and `hot` its first task's share of that. `work` has 32 tasks, and an executor in each worker.
 */
function advice({ workers = 1, read = {}, work = {}, save = {}, worker = {}, later = {} }) {
  const parts = {
    read: { cores: 0.02, ...read },
    work: { cores: 0, tasks: 32, parallelism: workers, ...work },
    save: { cores: 0.02, ...save },
  };
  parts.work.inputs = [{ from: 'read', grouping: 'byFields', fields: ['user'] }];
  const graph = chain(parts);
  const dealt = dealTasks(
    graph,
    graph.components.map(({ name, parallelism }) => ({ component: name, executors: parallelism })),
  );

  function reading(component: string, task: number, seconds: number) {
    const {
      tasks = 1,
      cores,
      hot,
      awaiting = 0,
      blocked = 0,
      rate = 1000,
      lag,
      growth = 0,
    } = parts[component];
    const share = hot === undefined ? 1 / tasks : task === 2 ? hot : (1 - hot) / (tasks - 1);
    const [ms, count] = [seconds * 1000, seconds * rate * share];
    const busyMs = Math.max(cores * share, awaiting) * ms;
    return {
      ...{ task, component, executed: count, emitted: count, replayed: 0, failures: FAILURES, own: [] },
      ...{
        busyMs,
        runningMs: cores * share * ms,
        blockedMs: blocked * ms,
        idleMs: ms - busyMs - blocked * ms,
      },
      ...{ latencyMs: NO_LATENCY, queued: parts[component].queued ?? 0, pending: 0 },
      rateLimit: parts[component].rateLimit,
      lag: lag === undefined ? undefined : lag - growth * (2 * SECONDS - seconds),
      ...parts[component].reading?.(seconds),
    };
  }
  const totals = (seconds: number) => ({
    ...{ name: 'top', status: 'active', generation: 1, at: seconds * 1000, stuck: [] },
    components: graph.components,
    workers: Array.from({ length: workers }, (_, index) => {
      const executors = dealt.filter((_, at) => at % workers === index);
      const tasks = executors.flatMap(({ component, tasks }) =>
        tasks.map((id) => reading(component, id, seconds)),
      );
      const activeMs = tasks.reduce((sum, own) => sum + (parts[own.component].thread ? 0 : own.runningMs), 0);
      const { starved = 0, ...odd } = index === 0 ? worker : {};
      const usage = {
        cpuMs: activeMs,
        activeMs,
        idleMs: seconds * 1000 - activeMs,
        starvedMs: starved * seconds * 1000,
      };
      return { worker: `a:${index}`, token: `t${index}`, answered: true, executors, tasks, usage, ...odd };
    }),
  });
  return metricsBetween(totals(SECONDS), { ...totals(2 * SECONDS), ...later }).scaling;
}

const FULL = { cores: 0.96 };
/** Three times as much comes in as it reads. */
const SWAMPED = { blocked: 0.9, lag: 60_000, growth: 2000 };

test.each([
  [
    'by what comes in, and the backlog',
    { read: SWAMPED, work: FULL },
    5,
    '100% busy, and it has to read 3.2 times as fast',
  ],
  [
    'a little, when it keeps up with nothing to spare',
    { read: { lag: 0 }, work: { cores: 0.86 } },
    2,
    '90% busy',
  ],
  [
    'to about double, when the spout tells no lag',
    { workers: 4, read: { blocked: 0.9 }, work: { cores: 3.9 } },
    9,
    'busy',
  ],
  [
    'by no more than as much again for a backlog',
    { read: { blocked: 0.9, lag: 1e9 }, work: FULL },
    3,
    '2 times as fast',
  ],
  [
    'only as far as a rate allows',
    { read: { ...SWAMPED, rateLimit: 1300 }, work: FULL },
    2,
    '1.3 times as fast',
  ],
  ['only as far as the tasks go', { read: SWAMPED, work: { ...FULL, tasks: 2 } }, 2, '3.2 times as fast'],
  [
    'by what a flow reads, and not by what its steps let through',
    { read: { ...SWAMPED, rate: 10, reading: (seconds) => ({ read: seconds * 1000 }) }, work: FULL },
    5,
    '3.2 times as fast',
  ],
  [
    'for a bolt that awaits, if the loop is full too',
    { read: SWAMPED, work: { cores: 0.3, awaiting: 1 }, save: { cores: 0.68, tasks: 32 } },
    5,
    'fast',
  ],
])('it scales up %s', (_, situation, workers, reason) => {
  expect(advice(situation)).toMatchObject({ action: 'up', workers, reason: expect.stringContaining(reason) });
});

test.each([
  ['to the fewest that carry the load', { workers: 8, work: { cores: 1.2 } }, 2],
  ['to one when it is idle', { workers: 8, read: { rate: 0, lag: 0 } }, 1],
  ['only to where the threads still have cores', { workers: 4, work: { cores: 1.2, thread: true } }, 2],
])('it scales down %s', (_, situation, workers) => {
  expect(advice(situation)).toMatchObject({ action: 'down', cause: 'underused', workers });
});

const BLOCKED = { workers: 4, read: SWAMPED };
const OVERLOADED = { read: SWAMPED, work: FULL };

test.each([
  ['a load that fits', { workers: 2, work: { cores: 1.2 } }, 'fits', /^its busiest worker is 6\d% busy$/],
  [
    'a load that one worker fewer could only just carry',
    { workers: 2, work: { cores: 0.76 } },
    'fits',
    /busy/,
  ],
  ['one idle worker', {}, 'fits', /4% busy/],
  ['a lag that only jitters', { read: { lag: 900, growth: 80 }, work: { cores: 0.78 } }, 'fits', /82% busy/],
  ['skew', { read: SWAMPED, work: { ...FULL, hot: 0.7 } }, 'limited', /^work has a hot key/],
  [
    'a rate cap',
    { read: { ...SWAMPED, rateLimit: 1000 }, work: FULL },
    'limited',
    /^read is held to its rate/,
  ],
  ['a slow sink', { ...BLOCKED, work: { blocked: 0.9 }, save: { queued: 500 } }, 'limited', /^save is slow/],
  [
    'a bolt that awaits',
    { ...BLOCKED, work: { cores: 0.1, awaiting: 1 } },
    'limited',
    /^work awaits its calls/,
  ],
  [
    'a bolt that awaits beside a busy loop',
    { read: SWAMPED, work: { cores: 0.3, awaiting: 1 }, save: { cores: 0.45 } },
    'limited',
    /awaits/,
  ],
  ['full threads', { ...BLOCKED, work: { cores: 4, thread: true } }, 'limited', /^work fills its threads/],
  [
    'a bolt with one task',
    { read: SWAMPED, work: { ...FULL, tasks: 1 } },
    'limited',
    /work, with 1 task, cannot be spread/,
  ],
  [
    'a starved host',
    { ...OVERLOADED, worker: { starved: 0.5 } },
    'limited',
    /a:0 waits for a core 50% of the time/,
  ],
  [
    'a spout that looks idle while its lag grows',
    { workers: 4, read: { rate: 0, lag: 5000, growth: 100 } },
    'limited',
    /^read is 5K behind/,
  ],
  [
    'a catch-up at full pace',
    { read: { blocked: 0.9, lag: 30_000, growth: -500 }, work: FULL },
    'catching-up',
    /30K behind/,
  ],
  [
    'a catch-up with idle workers',
    { workers: 8, read: { lag: 30_000, growth: -500 } },
    'catching-up',
    /catching up/,
  ],
  ['a stuck call', { ...OVERLOADED, later: { stuck: ['save'] } }, 'unknown', /^save is retrying/],
  [
    'a stuck call that leaves it idle',
    { workers: 4, later: { stuck: ['save'] } },
    'unknown',
    /^save is retrying/,
  ],
  [
    'a silent worker',
    { workers: 4, worker: { answered: false, tasks: [], usage: undefined } },
    'unknown',
    /missing from worker a:0/,
  ],
  ['tasks that give no figures', { workers: 4, worker: { tasks: [] } }, 'unknown', /missing from worker a:0/],
  [
    'a worker that gives no usage',
    { workers: 4, worker: { usage: undefined } },
    'unknown',
    /runs in one process/,
  ],
  [
    'a crash or a move',
    { ...OVERLOADED, later: { generation: 2 } },
    'unknown',
    /just started, moved or recovered/,
  ],
  ['a pause', { workers: 4, later: { status: 'inactive' } }, 'unknown', /^it is inactive$/],
])('it holds still on %s', (_, situation, cause, reason) => {
  expect(advice(situation)).toEqual({
    ...{ action: 'hold', workers: situation.workers ?? 1, parallelism: {}, cause },
    reason: expect.stringMatching(reason),
    message: expect.stringMatching(/^stay on \d workers?: /),
  });
});

test.each([
  ['a bolt with tasks to spare', OVERLOADED, '--workers 5 --parallelism work=5'],
  [
    'none that follows the workers by itself',
    { read: SWAMPED, work: { ...FULL, elastic: true } },
    '--workers 5',
  ],
  [
    'a spout with a position',
    { ...OVERLOADED, read: { ...SWAMPED, tasks: 2, lag: 0, growth: 0 } },
    '--workers 2 --parallelism read=2 --parallelism work=2',
  ],
  [
    'no spout without one',
    { ...OVERLOADED, read: { tasks: 2, rewindable: false } },
    '--workers 2 --parallelism work=2',
  ],
  [
    'none on threads',
    { ...OVERLOADED, save: { tasks: 4, thread: true } },
    '--workers 5 --parallelism work=5',
  ],
  [
    'a bolt that leaves workers idle',
    { workers: 4, read: { lag: 0 }, work: { ...FULL, parallelism: 1 } },
    '--workers 4 --parallelism work=4',
  ],
])('its command gives executors to %s', (_, situation, flags) => {
  expect(advice(situation).command).toBe(`natstorm rebalance top ${flags}`);
});

test("under serve it counts only on components with parallelism: 'workers', and gives no command", () => {
  const later = { served: true };
  expect(advice({ ...OVERLOADED, later }).reason).toContain('work, with 1 executor, cannot be spread');
  const elastic = advice({ read: SWAMPED, work: { ...FULL, elastic: true }, later });
  expect(elastic).toMatchObject({ workers: 5, parallelism: {}, command: undefined });
});
