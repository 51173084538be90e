import { Client } from '../../src/client/client.js';
import { openCluster } from '../../src/cluster/cluster.js';
import { silentLog } from '../../src/platform/log.js';
import { seededRandom } from '../../src/platform/random.js';
import { SimulatedClock } from '../../src/platform/simulated-clock.js';
import { MemoryServer } from '../../src/transport/memory/server.js';

const component = { parallelism: 1, streams: [], inputs: [], rewindable: false, finishes: false };

export const graph = {
  guarantee: 'at-least-once',
  components: [
    {
      ...component,
      name: 'words',
      kind: 'spout',
      tasks: 1,
      streams: [{ name: 'default', fields: ['n', 'word'] }],
    },
    {
      ...component,
      name: 'count',
      kind: 'bolt',
      tasks: 4,
      inputs: [{ from: 'words', stream: 'default', grouping: 'byFields', fields: ['word'] }],
    },
  ],
};

export const activeRecord = {
  format: 1,
  name: 'demo',
  run: 'run1',
  submission: 'run1',
  submittedAt: 0,
  epoch: 1,
  receipts: [],
  wanted: 'active',
  command: 1,
  drainLimitMs: 1000,
  wantedWorkers: 1,
  parallelism: [
    { component: 'words', executors: 1 },
    { component: 'count', executors: 1 },
  ],
  workers: [
    {
      supervisor: 'a',
      slot: 0,
      token: 'w1',
      pid: 7,
      executors: [
        { component: 'words', tasks: [1] },
        { component: 'count', tasks: [2, 3, 4, 5] },
      ],
    },
  ],
  generation: 1,
  started: true,
  reached: { generation: 1, command: 1 },
  positions: [],
  setbacks: [],
};

export function letter(id, members = {}) {
  return {
    format: 1,
    topology: 'demo',
    run: 'run1',
    id,
    at: 0,
    component: 'count',
    taskIndex: 0,
    input: { from: 'words', stream: 'default' },
    tuple: { n: 1, word: id },
    error: 'no',
    ...members,
  };
}

/** A client on a simulated clock, and a second connection from which a test plays Nimbus and the workers. */
export async function stage() {
  const clock = new SimulatedClock();
  const server = new MemoryServer({ clock });
  // Replies arrive at once, so that only waiting needs the test to move the clock.
  const prompt = {
    now: () => clock.now(),
    monotonic: () => clock.monotonic(),
    after: (ms, callback) => clock.after(ms, callback),
    soon: (callback) => queueMicrotask(callback),
  };
  const open = (seed, wire?) => {
    const platform = { clock: prompt, random: seededRandom(seed), log: silentLog };
    return openCluster(server.connect(platform, wire), platform);
  };
  const line = { setUp: (_up) => {} };
  const wire = { carry: (_parcel, arrive) => arrive(), attach: (setUp) => (line.setUp = setUp) };
  const client = new Client(await open(1, wire));
  const cluster = await open(2);
  const bundle = { object: 'code', digest: '0'.repeat(64), size: 1 };
  await cluster.submissions.put('run1', {
    format: 1,
    graph,
    args: {},
    folder: '/',
    bundle,
    contents: 'code',
  });

  const write = (members = {}) =>
    cluster.topologies.change('demo', (record) => ({ ...(record ?? activeRecord), ...members }));

  /** Accepts every request, and writes `members` with it. */
  const playNimbus = (members = {}) => {
    const heard = [];
    cluster.actors.spawn(cluster.addresses.nimbus, async (request, reply) => {
      heard.push(request);
      await write({ receipts: [{ id: request.id, run: 'run1' }], ...members });
      reply({ ok: true, result: { name: 'demo', run: 'run1' } });
    });
    return heard;
  };

  const track = (promise) => {
    const tracked = {
      settled: false,
      async result(limitMs = 10_000) {
        await clock.runUntil(() => tracked.settled, limitMs);
        return promise;
      },
    };
    promise.catch(() => {}).then(() => (tracked.settled = true));
    return tracked;
  };
  return { clock, client, cluster, line, write, playNimbus, track };
}
