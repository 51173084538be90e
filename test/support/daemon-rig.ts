import { expect } from 'vitest';
import type { Provision } from '../../src/api/needs.js';
import { openCluster, type Cluster } from '../../src/cluster/cluster.js';
import { sameSlot, slotName, type TopologyRecord } from '../../src/cluster/stores/topology-record.js';
import { moved } from '../../src/cluster/transitions.js';
import { statusOf } from '../../src/cluster/phase.js';
import { Nimbus } from '../../src/nimbus/nimbus.js';
import { sleep, type Clock } from '../../src/platform/clock.js';
import { seededRandom } from '../../src/platform/random.js';
import { SimulatedClock } from '../../src/platform/simulated-clock.js';
import type { Host, WorkerExit, WorkerSpec } from '../../src/supervisor/host.js';
import { Supervisor } from '../../src/supervisor/supervisor.js';
import { MemoryServer } from '../../src/transport/memory/server.js';
import type { Parcel, Wire } from '../../src/transport/memory/wire.js';
import { TransportError } from '../../src/transport/transport.js';
import { chain } from './graphs.js';

const WORKER_STEP_MS = 100;

/** One process's clock and connection, which a test can freeze or cut. */
export class Life {
  carry: (parcel: Parcel, arrive: () => void) => void = (parcel, arrive) => this.rig.carry(parcel, arrive);
  setUp = (_up: boolean) => {};
  private held: (() => void)[] | undefined;
  readonly clock: Clock = {
    now: () => this.rig.clock.now(),
    monotonic: () => this.rig.clock.monotonic(),
    after: (ms, callback) => {
      let cancelled = false;
      const fire = () => (this.held ? this.held.push(fire) : cancelled || callback());
      const cancel = this.rig.clock.after(ms, fire);
      return () => ((cancelled = true), cancel());
    },
    soon: (callback) => void this.clock.after(0, callback),
  };
  readonly wire: Wire = {
    carry: (parcel, arrive) => this.carry(parcel, arrive),
    attach: (setUp) => (this.setUp = setUp),
    read: (bucket, key, current) => this.rig.read(bucket, key, current),
  };

  constructor(private readonly rig: Rig) {}

  freeze() {
    this.held ??= [];
  }

  thaw() {
    const held = this.held ?? [];
    this.held = undefined;
    for (const fire of held) this.clock.soon(fire);
  }

  /** Ends a freeze, a cut, or the loss of its messages. */
  recover() {
    this.carry = (parcel, arrive) => this.rig.carry(parcel, arrive);
    this.setUp(true);
    this.thaw();
  }

  kill() {
    this.freeze();
    this.setUp(false);
  }
}

/** Keeps a worker's side of the contract with the record, and runs no tasks. */
export class FakeWorker {
  readonly life: Life;
  readonly exited: Promise<WorkerExit>;
  exit: WorkerExit | undefined;
  private resolve!: (exit: WorkerExit) => void;
  private stopping = false;

  constructor(
    private readonly rig: Rig,
    readonly spec: WorkerSpec,
    readonly pid: number,
  ) {
    this.life = rig.newLife();
    this.exited = new Promise((resolve) => (this.resolve = resolve));
    void this.live();
  }

  stop() {
    this.stopping = true;
  }

  kill() {
    this.die({ orderly: false, cause: 'SIGKILL' });
  }

  die(exit: WorkerExit) {
    this.life.kill();
    this.resolve((this.exit ??= exit));
  }

  private async live() {
    const { topology, run, token } = this.spec;
    let cluster: Cluster | undefined;
    let joined = false;
    for (let steps = 0, done = false; !done && !this.stopping; steps++) {
      await sleep(this.life.clock, WORKER_STEP_MS);
      try {
        cluster ??= await this.rig.open(this.life);
        const record = await cluster.topologies.change(topology, (record) => {
          const mine = record?.run === run && !record.outcome && record.workers.find(this.isHere);
          if (!mine) return undefined;
          if (mine.token === token) return record.workers[0] === mine ? this.coordinate(record) : undefined;
          if (joined) return undefined;
          const workers = record.workers.map((w) => (w === mine ? { ...w, token, pid: this.pid } : w));
          return { ...record, workers, generation: record.generation + 1 };
        });
        joined = true;
        done = !record?.workers.some((worker) => worker.token === token) || record.outcome !== undefined;
        const stuck = this.rig.stuck ? [{ message: 'no database', attempts: 3, since: 0 }] : [];
        if (steps % 10 === 0) {
          cluster.workerBeats.put(token, { format: 1, rssBytes: 0, counts: [], stuck }).catch(() => {});
        }
      } catch (error) {
        if (!(error instanceof TransportError)) throw error;
      }
    }
    this.die({ orderly: true, cause: 'exit code 0' });
  }

  private isHere = (slot) => sameSlot(slot, this.spec);

  private coordinate(record: TopologyRecord): TopologyRecord | undefined {
    const { generation, command, reached } = record;
    if (!record.workers.every(({ token }) => token) || this.rig.stuck) return undefined;
    if (record.wanted === 'killed') return { ...record, outcome: { kind: 'killed' } };
    if (record.move) return moved(record);
    if (reached?.generation === generation && reached.command === command) return undefined;
    return { ...record, started: true, reached: { generation, command } };
  }
}

export class FakeHost implements Host {
  pid = 0;
  formerPid: number | undefined;
  readonly workers: FakeWorker[] = [];
  readonly installs: string[] = [];
  onStart = (_worker: FakeWorker) => {};

  constructor(
    private readonly rig: Rig,
    readonly name: string,
  ) {}

  get alive() {
    return this.workers.filter(({ exit }) => !exit);
  }

  hasCode = async (digest: string) => this.installs.includes(digest);
  installCode = async (digest: string) => void this.installs.push(digest);
  adopt = async () => this.alive;

  async start(spec: WorkerSpec) {
    const worker = new FakeWorker(this.rig, spec, this.rig.nextPid++);
    this.workers.push(worker);
    this.onStart(worker);
    return worker;
  }
}

/** The real Nimbus and supervisor on the in-memory back end, with a simulated clock and fake workers. */
export class Rig {
  readonly clock = new SimulatedClock();
  readonly server: MemoryServer;
  readonly lives: Life[] = [];
  readonly logs: { level: string; message: string }[] = [];
  carry: Wire['carry'] = (_parcel, arrive) => arrive();
  read: NonNullable<Wire['read']> = (_bucket, _key, current) => current;
  /** While set, workers report a stuck tuple and no drain ends. */
  stuck = false;
  nextPid = 100;
  client!: Cluster;
  clientLife!: Life;
  private requests = 0;

  constructor(
    clustered = false,
    private readonly seed = 0,
  ) {
    this.server = new MemoryServer({ clock: this.clock, clustered });
  }

  static async open(clustered = false, seed = 0) {
    const rig = new Rig(clustered, seed);
    rig.clientLife = new Life(rig);
    rig.clientLife.carry = (_parcel, arrive) => arrive();
    rig.clientLife.wire.read = undefined;
    rig.client = await rig.run(rig.open(rig.clientLife));
    return rig;
  }

  newLife() {
    this.lives.push(new Life(this));
    return this.lives.at(-1)!;
  }

  open(life: Life) {
    const at = (level: string) => (first, second?) => this.logs.push({ level, message: second ?? first });
    const log = { debug() {}, info() {}, warn: at('warn'), error: at('error'), child: () => log };
    const platform = { clock: life.clock, random: seededRandom(this.seed * 1e6 + this.nextPid++), log };
    return openCluster(this.server.connect(platform, life.wire), platform);
  }

  /** Drives the clock until the promise settles. */
  async run<T>(work: Promise<T>, limitMs = 200_000): Promise<T> {
    let settled = false;
    work.finally(() => (settled = true)).catch(() => {});
    await this.clock.runUntil(() => settled, limitMs);
    return work;
  }

  /** Resolves to the simulated time that it took. */
  async until(condition: () => unknown, limitMs = 30_000) {
    const began = this.clock.monotonic();
    while (!(await condition())) {
      expect(this.clock.monotonic() - began, `waiting for ${condition}`).toBeLessThan(limitMs);
      await this.clock.advance(50);
    }
    return this.clock.monotonic() - began;
  }

  async nimbus(options = {}) {
    const life = this.newLife();
    const nimbus = new Nimbus(await this.run(this.open(life)), {
      host: 'n',
      pid: this.nextPid++,
      ...options,
    });
    await this.run(nimbus.start());
    return { nimbus, life };
  }

  async supervisor(id: string, slots = 2, host = new FakeHost(this, id), offer?: Provision) {
    const life = this.newLife();
    host.formerPid = host.pid;
    host.pid = this.nextPid++;
    const supervisor = new Supervisor(await this.run(this.open(life)), { id, slots, host, offer });
    await this.run(supervisor.start());
    const die = () => [life, ...host.alive].forEach((victim) => victim.kill());
    return { supervisor, life, host, die };
  }

  /** Repeats the request until it is answered, as a client does. */
  async ask(request: object): Promise<{ name: string; run: string }> {
    const { actors, addresses } = this.client;
    const message = { id: `request-${++this.requests}`, name: 'top', ...request };
    for (let attempts = 1; ; attempts++) {
      try {
        return (await this.run(actors.ask(addresses.nimbus, message as never, 3000))) as never;
      } catch (error) {
        if (!(error instanceof TransportError) || attempts === 200) throw error;
        await this.clock.advance(500);
      }
    }
  }

  submit(request: object = {}) {
    const graph = chain({ source: { parallelism: 2 }, sink: { parallelism: 2, tasks: 8 } });
    return this.ask({ type: 'submit', workers: 2, graph, bundle: Buffer.from('code'), ...request });
  }

  async record(name = 'top') {
    return (await this.run(this.client.topologies.get(name)))?.value as TopologyRecord;
  }

  async slots(name = 'top') {
    return (await this.record(name)).workers.map(slotName);
  }

  async status(name = 'top') {
    const record = await this.record(name);
    return record && statusOf(record);
  }

  untilStatus(status: string | undefined, name = 'top', limitMs?: number) {
    return this.until(async () => (await this.status(name)) === status, limitMs);
  }

  edit(change: (record: TopologyRecord) => Partial<TopologyRecord>, name = 'top') {
    return this.run(this.client.topologies.change(name, (record) => ({ ...record!, ...change(record!) })));
  }

  async errors(name = 'top') {
    return this.run(this.client.errors.of((await this.record(name)).run));
  }
}

/** A Nimbus, supervisors `a` and `b` with two slots each, and the active topology `top`. */
export async function runningCluster(submission = {}, clustered = false) {
  const rig = await Rig.open(clustered);
  const leader = await rig.nimbus();
  const a = await rig.supervisor('a');
  const b = await rig.supervisor('b');
  await rig.submit(submission);
  await rig.untilStatus('active');
  return { rig, leader, a, b };
}
