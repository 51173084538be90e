import { describe, expect, it, vi } from 'vitest';
import { MAX_WAITING_LOG_REQUESTS } from '../../src/supervisor/log-handler.js';
import { Supervisor } from '../../src/supervisor/supervisor.js';
import { FakeHost, Rig, runningCluster } from '../support/daemon-rig.js';
import { chain } from '../support/graphs.js';

const listed = async (rig: Rig, host: FakeHost) =>
  host.alive.length > 0 &&
  (await rig.record()).workers.some(({ token }) => token === host.alive[0].spec.token);
const warnings = (rig: Rig) => rig.logs.map(({ message }) => message).join('\n');

describe('workers', () => {
  it('are restarted at once with no Nimbus, for kills some seconds apart', async () => {
    const { rig, leader, a } = await runningCluster();
    leader.life.kill();
    for (let kills = 0; kills < 6; kills++) {
      a.host.alive[0].kill();
      await rig.until(() => listed(rig, a.host), 200);
      await rig.clock.advance(4000);
    }
    const message = 'worker a:0 died (SIGKILL)';
    expect(await rig.errors()).toMatchObject([{ message, worker: 'a:0', crashed: true, count: 6 }]);
  });

  it('that keep dying are restarted ever more slowly, and their crash reports published', async () => {
    const { rig, a } = await runningCluster();
    const crashReport = { message: 'called process.exit', component: 'sink' };
    a.host.onStart = (worker) => worker.die({ orderly: false, cause: 'exit code 3', crashReport });
    a.host.alive[0].kill();
    await rig.clock.advance(30_000);
    expect(a.host.workers).toHaveLength(8);
    expect((await rig.errors()).at(-1)).toMatchObject({ ...crashReport, worker: 'a:0', crashed: true });
  });

  it('are not started from a bundle that does not match its digest', async () => {
    const rig = await Rig.open();
    await rig.nimbus();
    await rig.submit({ workers: 1 });
    const [object] = await rig.run(rig.client.bundles.names());
    await rig.run(rig.client.bundles.put(object, Buffer.from('damaged')));
    const { host } = await rig.supervisor('a');
    await rig.until(async () => (await rig.errors()).length > 0);
    expect((await rig.errors())[0].message).toMatch(/a:0 could not be started: .* does not match the digest/);
    expect([host.installs, host.workers]).toEqual([[], []]);
  });

  it('that never join are killed and replaced', async () => {
    const { rig, a } = await runningCluster();
    a.host.onStart = (worker) => a.host.workers.length === 2 && worker.life.freeze();
    a.host.alive[0].kill();
    await rig.until(() => listed(rig, a.host), 35_000);
    expect((await rig.errors()).at(-1).message).toMatch(/did not join its topology/);
  });

  it('keep running while their supervisor cannot reach NATS', async () => {
    const { rig, a } = await runningCluster();
    a.life.setUp(false);
    await rig.clock.advance(60_000);
    a.life.setUp(true);
    await rig.until(() => rig.run(rig.client.supervisorBeats.get('a')), 1000);
    await rig.clock.advance(5000);
    expect(a.host.workers.map(({ exit }) => exit)).toEqual([undefined]);
  });

  it('that were given up while their host was frozen do not keep their slots', async () => {
    const { rig, b } = await runningCluster();
    const [frozen] = b.host.alive;
    frozen.life.freeze();
    b.life.freeze();
    await rig.clock.advance(10_000);
    b.life.thaw();
    await rig.until(() => frozen.exit, 3000);
  });
});

describe('requests for logs', () => {
  async function withLogs(slots: () => Promise<unknown>) {
    const rig = await Rig.open();
    await rig.nimbus();
    const { host } = await rig.supervisor('a', 2, Object.assign(new FakeHost(rig, 'a'), { logs: { slots } }));
    const { actors, addresses } = rig.client;
    const ask = () => actors.ask(addresses.supervisor('a'), { type: 'slots', topology: 'top' }, 60_000);
    return { rig, host, ask };
  }

  it('wait for a slow disk, up to a limit, and delay no restart', async () => {
    let wakeDisk;
    const disk = new Promise((resolve) => (wakeDisk = () => resolve([])));
    const { rig, host, ask } = await withLogs(() => disk);
    await rig.submit({ workers: 1 });
    await rig.untilStatus('active');
    const reading = ask();
    await rig.clock.advance(1);
    const waiting = Array.from({ length: MAX_WAITING_LOG_REQUESTS }, ask);
    await expect(rig.run(ask())).rejects.toThrow('requests for logs are waiting: try again later');
    host.alive[0].kill();
    await rig.until(() => listed(rig, host), 200);
    wakeDisk();
    expect(await rig.run(Promise.all([reading, ...waiting]))).toHaveLength(MAX_WAITING_LOG_REQUESTS + 1);
  });

  it('are told why the disk cannot be read', async () => {
    const { rig, ask } = await withLogs(() => Promise.reject(new Error('EIO')));
    await expect(rig.run(ask())).rejects.toThrow('could not read the logs of "top": EIO');
  });
});

describe('a starting supervisor', () => {
  it.each([
    ['before it starts', false],
    ['while it waits for its id', true],
  ])("can be stopped %s, and leaves a namesake's heartbeat alone", async (_, starts) => {
    const { rig, a } = await runningCluster();
    const close = vi.fn();
    const host = Object.assign(new FakeHost(rig, 'elsewhere'), { close });
    const supervisor = new Supervisor(await rig.run(rig.open(rig.newLife())), { id: 'a', slots: 2, host });
    const started = starts && supervisor.start();
    await rig.clock.advance(100);
    await rig.run(Promise.all([supervisor.stop(), started]), 1000);
    expect((await rig.run(rig.client.supervisorBeats.get('a')))?.value.pid).toBe(a.host.pid);
    expect([close.mock.calls.length, host.workers]).toEqual([1, []]);
  });

  it('adopts the workers of a killed one, with no wait', async () => {
    const { rig, a } = await runningCluster();
    const before = await rig.record();
    a.life.kill();
    const killedAt = rig.clock.monotonic();
    await rig.supervisor('a', 2, a.host);
    expect(rig.clock.monotonic()).toBe(killedAt);
    await rig.clock.advance(40_000);
    expect(await rig.record()).toEqual(before);
    a.host.alive[0].kill();
    await rig.until(() => listed(rig, a.host), 200);
  });

  it('is refused the id of a live one, but not of a dead one', async () => {
    const { rig, a } = await runningCluster();
    await expect(rig.supervisor('a')).rejects.toThrow(/supervisor "a" is already running on a \(pid \d+\)/);
    a.die();
    const { host } = await rig.supervisor('a');
    await rig.until(() => listed(rig, host), 1000);
  });

  it('starts no worker before the id is its own', async () => {
    const { rig, a } = await runningCluster();
    a.life.kill();
    // As if another had started here and died before its first heartbeat, so that the last one is a stranger's.
    a.host.pid = rig.nextPid++;
    let startedEarly;
    rig.clock.after(100, () => a.host.alive[0].kill());
    rig.clock.after(2000, () => (startedEarly = a.host.alive.length));
    await rig.supervisor('a', 2, a.host);
    await rig.until(() => listed(rig, a.host), 1000);
    expect(startedEarly).toBe(0);
    expect(warnings(rig)).not.toContain('already running');
  });

  it('is refused a host where workers of another id run', async () => {
    const { rig, a } = await runningCluster();
    a.life.kill();
    await expect(rig.supervisor('c', 2, a.host)).rejects.toThrow(/workers of supervisor "a"/);
  });

  it('is not fought by a frozen namesake that wakes', async () => {
    const { rig, a } = await runningCluster();
    a.life.freeze();
    const { host } = await rig.supervisor('a');
    await rig.until(() => listed(rig, host), 1000);
    a.life.thaw();
    await rig.clock.advance(10_000);
    const { generation } = await rig.record();
    await rig.clock.advance(30_000);
    expect((await rig.record()).generation).toBe(generation);
    expect(a.host.alive).toEqual([]);
  });
});

describe('leaving', () => {
  it('waits for the drain, hands the work over and erases the heartbeat', async () => {
    const { rig, a } = await runningCluster();
    await rig.clock.advance(100_000);
    rig.stuck = true;
    const left = a.supervisor.leave();
    await rig.clock.advance(20_000);
    expect([await rig.status(), a.host.alive.length]).toEqual(['rebalancing', 1]);
    rig.stuck = false;
    await rig.run(left, 1000);
    expect(a.host.workers.map(({ exit }) => exit.orderly)).toEqual([true]);
    expect(await rig.slots()).toEqual(['b:0', 'b:1']);
    expect(await rig.run(rig.client.supervisorBeats.ids())).toEqual(['b']);
    expect(rig.logs).toEqual([]);
  });

  it('leaves the topology waiting when every host goes', async () => {
    const { rig, a, b } = await runningCluster();
    await rig.run(Promise.all([a.supervisor.leave(), b.supervisor.leave()]), 2000);
    expect([await rig.status(), ...a.host.alive, ...b.host.alive]).toEqual(['waiting']);
  });

  it.each([
    ['has stopped', ({ rig, leader }) => rig.run(leader.nimbus.stop()), 500],
    ['has crashed', ({ leader }) => leader.life.kill(), 5000],
    ['is out of reach', ({ a }) => a.life.setUp(false), 5000],
  ])('does not wait long for a Nimbus that %s', async (_, fault, limitMs) => {
    const cluster = await runningCluster();
    await fault(cluster);
    await cluster.rig.run(cluster.a.supervisor.leave(), limitMs);
    expect(cluster.a.host.alive).toEqual([]);
  });

  it('spares a worker that holds a finishing bolt, for a later supervisor to adopt', async () => {
    const { rig, b } = await runningCluster({ graph: chain({ source: {}, total: { finishes: true } }) });
    const before = await rig.record();
    await rig.run(b.supervisor.leave(), 1000);
    expect(warnings(rig)).toMatch(/worker b:0 \(pid \d+\) is left running, because bolt "total"/);
    await rig.clock.advance(20_000);
    await rig.supervisor('b', 2, b.host);
    await rig.clock.advance(5000);
    expect(await rig.record()).toEqual(before);
  });

  it('is cut short by a stop, which kills a worker that does not close', async () => {
    const { rig, a } = await runningCluster({ workers: 3 });
    rig.stuck = true;
    void a.supervisor.leave();
    await rig.clock.advance(1000);
    a.host.alive[1].life.freeze();
    await rig.run(a.supervisor.stop(), 25_000);
    expect(a.host.workers.map(({ exit }) => exit.cause)).toEqual(['exit code 0', 'SIGKILL']);
  });
});
