import type { Cancel, Clock } from '../../../src/platform/clock.js';
import { messageOf } from '../../../src/values/errors.js';
import type { Log } from '../../../src/platform/log.js';
import type { Platform } from '../../../src/platform/platform.js';
import type { Random } from '../../../src/platform/random.js';
import type { World } from './world.js';

export type Role = 'nimbus' | 'supervisor' | 'worker' | 'heartbeat' | 'thread' | 'client';

/** One process or thread. All that it does starts from its clock, so stopping the clock stops it. */
export class Process implements Platform, Clock {
  readonly clock: Clock = this;
  readonly random: Random;
  readonly log: Log;
  readonly name: string;
  readonly pid: number;
  /** They are paused and killed with it. */
  readonly threads: Process[] = [];
  /** For a thread, its process. Otherwise itself. */
  main: Process = this;
  /** A worker's. */
  token: string | undefined;
  alive = true;
  /** How long its event loop has been at work. */
  computedMs = 0;
  private readonly turnMs: number;
  private readonly deathWatchers: (() => void)[] = [];
  private pauses = 0;
  private backlog: (() => void)[] = [];
  private unnoticedMs = 0;
  private busyUntil = 0;

  constructor(
    private readonly world: World,
    readonly role: Role,
    readonly host: string,
  ) {
    const dice = world.dice.fork();
    this.pid = world.processes.push(this);
    this.name = `${role}-${this.pid}@${host}`;
    this.random = dice.random;
    this.turnMs = dice.scale(0.02, 1);
    const level = (level) => (details, message?) => {
      const cause = details.err ? ` (${messageOf(details.err)})` : '';
      world.tell('logged', this, level, `${message ?? details}${cause}`);
    };
    const [debug, info, warn, error] = ['debug', 'info', 'warn', 'error'].map(level);
    this.log = { debug, info, warn, error, child: () => this.log };
  }

  startThread(role: Role): Process {
    const thread = new Process(this.world, role, this.host);
    thread.main = this;
    this.threads.push(thread);
    return thread;
  }

  now(): number {
    return this.world.clock.now();
  }

  monotonic(): number {
    return Math.max(this.world.clock.monotonic(), this.busyUntil) - this.unnoticedMs;
  }

  after(ms: number, callback: () => void): Cancel {
    let unnoticedMs = this.unnoticedMs;
    let cancelled = false;
    const fire = () => {
      if (cancelled || !this.mayRun(fire)) return;
      if (unnoticedMs === this.unnoticedMs) return callback();
      unnoticedMs = this.unnoticedMs;
      cancel = this.world.clock.after(due - this.monotonic(), fire);
    };
    // As in Node, no timer is shorter than a millisecond.
    const due = this.monotonic() + Math.max(1, ms);
    let cancel = this.world.clock.after(Math.max(1, ms), fire);
    return () => {
      cancelled = true;
      cancel();
    };
  }

  soon(callback: () => void): void {
    const fire = () => this.mayRun(fire) && callback();
    this.world.clock.after(this.turnMs, fire);
  }

  /**
   * Returns the way to wake it. `block` holds up its event loop, `freeze` its threads too, and `suspend` also
   * its monotonic clock, as when a virtual machine is suspended: it wakes with no idea that time has passed.
   */
  pause(how: 'block' | 'freeze' | 'suspend'): Cancel {
    const wakeThreads = how === 'block' ? [] : this.threads.map((thread) => thread.pause(how));
    const since = this.monotonic();
    this.pauses++;
    return () => {
      if (how === 'suspend') this.unnoticedMs += Math.max(0, this.monotonic() - since);
      if (--this.pauses === 0) for (const fire of this.backlog.splice(0)) this.world.clock.soon(fire);
      for (const wake of wakeThreads) wake();
    };
  }

  /** As synchronous code that takes this long: its own clock jumps ahead, and it runs nothing more until then. */
  compute(ms: number): void {
    const now = this.world.clock.monotonic();
    this.busyUntil = Math.max(now, this.busyUntil) + ms;
    this.computedMs += ms;
    this.world.clock.after(this.busyUntil - now, this.pause('block'));
  }

  kill(): void {
    if (!this.alive) return;
    this.alive = false;
    this.backlog = [];
    for (const thread of this.threads) thread.kill();
    for (const watcher of this.deathWatchers) watcher();
  }

  onDeath(watcher: () => void): void {
    if (this.alive) this.deathWatchers.push(watcher);
    else watcher();
  }

  private mayRun(fire: () => void): boolean {
    if (this.alive && this.pauses > 0) this.backlog.push(fire);
    return this.alive && this.pauses === 0;
  }
}
