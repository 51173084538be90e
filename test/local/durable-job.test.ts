import { batchSink, bolt, topology } from 'natstorm';
import { expect, test } from 'vitest';
import { Client } from '../../src/client/client.js';
import { DurableJob } from '../../src/local/durable-job.js';
import { startLocalCluster } from '../../src/local/local-cluster.js';
import { takeOver } from '../../src/local/state-folder.js';
import { Definitions } from '../../src/local/testing/definitions.js';
import { sleep } from '../../src/platform/clock.js';
import { silentLog } from '../../src/platform/log.js';
import { seededRandom } from '../../src/platform/random.js';
import { SimulatedClock } from '../../src/platform/simulated-clock.js';
import { DurableServer } from '../../src/transport/durable/server.js';
import { StoreLog } from '../../src/transport/durable/store-log.js';
import { CrashingDisk } from '../support/crashing-disk.js';
import { NAME, numbers, range } from '../support/local-rig.js';

const SEEDS = Number(process.env.SEEDS ?? 8);
const LIMIT_MS = 600_000;

/** A machine on which one process after another runs the job. A process ends when its clock is left standing. */
class Machine {
  readonly random;
  private readonly definitions = new Definitions();
  disk: CrashingDisk;
  clock: SimulatedClock;
  client: Client;
  cluster;
  job: DurableJob;
  local;

  constructor(seed = 1) {
    this.random = seededRandom(seed);
    this.disk = new CrashingDisk(this.random);
  }

  code(build, name = NAME) {
    return this.definitions.bundle(topology(name, build));
  }

  /** Cuts the power, and begins the next process. */
  async boot(bundle, steps = Infinity) {
    const clock = (this.clock = new SimulatedClock());
    const platform = { clock, random: this.random, log: silentLog };
    const disk = (this.disk = this.disk.afterPowerLoss(() => sleep(clock, 20 * this.random.fraction())));
    disk.stepsLeft = steps;
    const server = new DurableServer(await StoreLog.open(disk, '/job/store', 20_000), clock);
    await takeOver(server.connect(platform), '/job', platform);
    this.local = await startLocalCluster(platform, this.definitions, {}, { server });
    this.cluster = this.local.cluster;
    this.client = new Client(this.cluster);
    this.job = new DurableJob(this.cluster, '/job', bundle);
    return this.job.start();
  }

  /** Undefined if the disk stops first. */
  async drive(work) {
    let done = false;
    void Promise.allSettled([work]).then(() => (done = true));
    await this.until(() => done || this.disk.stopped);
    return this.disk.stopped ? undefined : work;
  }

  until = (condition) => this.clock.runUntil(condition, LIMIT_MS);
  start = (bundle, mode = {}) => this.drive(this.boot({ ...bundle, ...mode }));
  wait = () => this.drive(this.client.wait(NAME));

  /** As at Ctrl-C. */
  async stop() {
    const drained = await this.drive(this.job.drain());
    await this.drive(this.local.stop());
    return drained;
  }
}

/** An exactly-once destination that outlasts the machine. */
function destination() {
  const rows = [];
  const written = new Map();
  const sink = batchSink({
    prepare() {},
    async write({ id, tuples }) {
      if (id.checkpoint <= (written.get(id.run) ?? 0)) return;
      written.set(id.run, id.checkpoint);
      rows.push(...tuples);
    },
    lastCommitted: ({ run }) => written.get(run),
  });
  return { rows, sink };
}

/** Emits the running sum of the numbers, and rejects each 25th. */
function sums(sink, count, { store = {}, name = 'sum', add = (sum, n) => sum + n } = {}) {
  return (t) => {
    const source = t.spout('numbers', numbers(count), { rate: '20/s' });
    const sum = bolt({
      fields: ['n', 'sum'],
      stateful: true,
      prepare: (task) => task.state('sum', store),
      execute({ n }, out, state) {
        if (n % 25 === 24) return out.reject('a 25th');
        state.set('sum', add(state.get('sum') ?? 0, n));
        out.emit({ n, sum: state.get('sum') });
      },
    });
    t.bolt('save', sink, { inputs: [t.bolt(name, sum, { inputs: [source.shuffle()] }).shuffle()] });
  };
}

function expectedSums(count) {
  let sum = 0;
  return range(count).flatMap((n) => (n % 25 === 24 ? [] : { n, sum: (sum += n) }));
}

/** A topology with no checkpoints. */
function plain(seen, hooks = {}) {
  return (t) => {
    const source = t.spout('numbers', numbers(100), { rate: '20/s' });
    t.bolt('see', bolt({ execute: ({ n }) => void seen.push(n), ...hooks }), { inputs: [source.shuffle()] });
  };
}

test('output and dead letters are exact through power losses at any write, with updates among them', async () => {
  const starts = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const machine = new Machine(seed);
    const { rows, sink } = destination();
    let bundle = machine.code(sums(sink, 150));
    let lives = 0;
    for (let completion; !completion; lives++) {
      // New code after the run has completed would be a new run.
      if (rows.length < 100 && machine.random.fraction() < 0.3) bundle = machine.code(sums(sink, 150));
      const life = machine.boot(bundle, 1 + Math.floor(machine.random.fraction() * 120)).then(({ kind }) => {
        starts.add(kind);
        return machine.client.wait(NAME);
      });
      completion = await machine.drive(life);
    }
    expect(await machine.start(bundle)).toEqual({ kind: 'completed' });
    const letters = await machine.drive(machine.client.deadLetters.list(NAME));
    expect(lives).toBeGreaterThan(1);
    expect(rows, `seed ${seed}`).toEqual(expectedSums(150));
    expect(letters.map(({ tuple }) => tuple.n).sort((a, b) => a - b)).toEqual([24, 49, 74, 99, 124, 149]);
  }
  expect([...starts]).toEqual(expect.arrayContaining(['created', 'recovered', 'updated']));
});

test('a job with no checkpoints goes on from its positions, and after a stop repeats nothing', async () => {
  const [machine, seen] = [new Machine(), []];
  const bundle = machine.code(plain(seen));
  await machine.start(bundle);
  await machine.until(() => seen.length > 30);
  expect(await machine.stop()).toBe(true);
  expect(await machine.start(bundle)).toEqual({ kind: 'recovered', checkpoint: undefined });
  await machine.until(() => seen.length > 60);
  await machine.stop();
  expect(await machine.start(machine.code(plain(seen)))).toMatchObject({ kind: 'updated' });
  await machine.wait();
  expect(seen).toEqual(range(100));
});

test('a completed job is run again only if it has changed, or with --fresh', async () => {
  const [machine, seen] = [new Machine(), []];
  const bundle = machine.code(plain(seen));
  const runs = [[bundle], [bundle], [bundle, { start: 'fresh' }], [machine.code(plain(seen))]];
  const outcomes = [];
  for (const [code, mode] of runs) {
    const { kind } = await machine.start(code, mode);
    await machine.wait();
    outcomes.push(`${kind} ${seen.length}`);
  }
  expect(outcomes).toEqual(['created 100', 'completed 100', 'created 200', 'repeated 300']);
  await expect(machine.start(machine.code(plain(seen), 'other'))).rejects.toThrow(
    '/job belongs to topology "test"',
  );
});

test('a stop that comes as the job completes does not make it run again', async () => {
  const [machine, seen] = [new Machine(), []];
  let isClosing = false;
  const cleanup = () => ((isClosing = true), sleep(machine.clock, 500));
  const bundle = machine.code(plain(seen, { cleanup }));
  await machine.start(bundle);
  await machine.until(() => isClosing);
  await machine.stop();
  expect(await machine.start(bundle)).toEqual({ kind: 'completed' });
});

test('it waits out an outage, at its start too, and a stop does not wait for what is stuck', async () => {
  const [machine, seen] = [new Machine(), []];
  let isDown = false;
  const use = () => {
    if (isDown) throw new Error('the database is down');
  };
  const bundle = machine.code(plain(seen, { prepare: use, execute: ({ n }) => void (use(), seen.push(n)) }));
  await machine.start(bundle);
  await machine.until(() => seen.length > 30);
  isDown = true;
  await machine.clock.advance(30_000);
  const { stuck } = await machine.drive(machine.client.status(NAME));
  expect(stuck[0].waysOut).toContain('"natstorm skip --state /job test see ');
  const stoppedAt = machine.clock.monotonic();
  expect(await machine.stop()).toBe(false);
  expect(machine.clock.monotonic() - stoppedAt).toBeLessThan(2000);

  await machine.start(bundle);
  await machine.clock.advance(30_000);
  isDown = false;
  await machine.wait();
  expect([...new Set(seen)]).toEqual(range(100));
});

test.each([
  [5000, true],
  [40_000, false],
])('a stop during a kill that takes %i ms waits for it, up to its own limit', async (callMs, drained) => {
  const [machine, seen] = [new Machine(), []];
  const execute = ({ n }) => (seen.push(n), n === 30 ? sleep(machine.clock, callMs) : undefined);
  await machine.start(machine.code(plain(seen, { execute })));
  await machine.until(() => seen.includes(30));
  void machine.client.kill(NAME).catch(() => {});
  await machine.clock.advance(1000);
  expect(await machine.drive(machine.job.drain())).toBe(drained);
});

test('a stop on a full disk does not claim to have drained', async () => {
  const [machine, seen] = [new Machine(), []];
  await machine.start(machine.code(plain(seen)));
  await machine.until(() => seen.length > 30);
  machine.disk.fullness = 1;
  expect(await machine.drive(machine.job.drain())).toBe(false);
});

test('code that is refused or does not start changes nothing, and the old code does not run', async () => {
  const machine = new Machine();
  const { rows, sink } = destination();
  const bundle = machine.code(sums(sink, 100));
  await machine.start(bundle);
  await machine.until(() => rows.length > 20);
  await machine.stop();
  const before = rows.length;

  await expect(machine.start(machine.code(sums(sink, 100, { name: 'total' })))).rejects.toThrow(
    /"sum" is removed.*--drop-state sum, or start over with --fresh$/,
  );
  await machine.clock.advance(10_000);
  const migrate = () => {
    throw new Error('cannot migrate');
  };
  await expect(
    machine.start(machine.code(sums(sink, 100, { store: { version: 2, migrate } }))),
  ).rejects.toThrow('cannot migrate');
  await machine.clock.advance(10_000);
  expect(rows).toHaveLength(before);

  expect(await machine.start(bundle)).toMatchObject({ kind: 'recovered' });
  await machine.wait();
  expect(rows).toEqual(expectedSums(100));
  expect(await machine.drive(machine.cluster.bundles.names())).toHaveLength(1);
});

test('changed code migrates its state, and --drop-state with --rewind starts it over', async () => {
  const machine = new Machine();
  const { rows, sink } = destination();
  await machine.start(machine.code(sums(sink, 100)));
  await machine.until(() => rows.length > 20);
  await machine.stop();
  const before = rows.length;
  const negated = { store: { version: 2, migrate: (sum) => -sum }, add: (sum, n) => sum - n };
  const bundle = machine.code(sums(sink, 100, negated));
  await machine.start(bundle);
  await machine.until(() => rows.length > 50);
  await machine.stop();
  const negative = expectedSums(100).map(({ n, sum }) => ({ n, sum: 0 - sum }));
  expect(rows.splice(0).slice(before, 50)).toEqual(negative.slice(before, 50));

  await machine.start(bundle, { dropState: ['sum'], rewind: ['numbers'] });
  await machine.wait();
  expect(rows).toEqual(negative);
});
