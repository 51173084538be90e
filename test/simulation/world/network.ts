import type { Cancel } from '../../../src/platform/clock.js';
import { STORE_TIMEOUT_MS } from '../../../src/transport/limits.js';
import type { Parcel, Wire } from '../../../src/transport/memory/wire.js';
import type { Entry } from '../../../src/transport/transport.js';
import type { Dice } from '../dice.js';
import type { Process } from './process.js';
import type { World } from './world.js';

/** Trouble on the wires of some processes. The first four members are chances for each parcel. */
export interface Trouble {
  readonly hits: (process: Process) => boolean;
  readonly lost?: number;
  readonly late?: number;
  readonly repeated?: number;
  /** A store call, or its reply, is lost or outlasts its deadline. */
  readonly timedOut?: number;
  readonly longestDelayMs?: number;
  /** If given, the only messages that it befalls. */
  readonly subjects?: RegExp;
  /** Reads see the store as it was at this time. */
  readonly staleAsOf?: number;
  /** Nothing crosses. With `down`, the connection knows it. */
  readonly cut?: 'silent' | 'down';
}

const LONGEST_RECONNECT_MS = 1000;
const LATEST_WRITE_MS = 3 * STORE_TIMEOUT_MS;

/** The wires between the processes and the server. */
export class Network {
  private troubles: Trouble[] = [];
  private readonly wires = new Set<FaultyWire>();

  constructor(private readonly world: World) {}

  wireFor(process: Process): Wire {
    const wire = new FaultyWire(this.world, process);
    wire.suffer(this.troubles);
    this.wires.add(wire);
    process.onDeath(() => {
      this.wires.delete(wire);
      wire.setUp(false);
    });
    return wire;
  }

  /** Returns the way to end it. */
  begin(trouble: Trouble): Cancel {
    this.change([...this.troubles, trouble]);
    return () => this.change(this.troubles.filter((other) => other !== trouble));
  }

  private change(troubles: Trouble[]): void {
    this.troubles = troubles;
    for (const wire of this.wires) wire.suffer(troubles);
  }
}

class FaultyWire implements Wire {
  setUp: (up: boolean) => void = () => {};
  private readonly dice: Dice;
  private readonly latencyMs: number;
  private troubles: Trouble[] = [];
  private down = false;
  private cancelReconnect: Cancel | undefined;

  constructor(
    private readonly world: World,
    private readonly process: Process,
  ) {
    this.dice = world.dice.fork();
    this.latencyMs = this.dice.scale(0.05, 5);
  }

  attach(setUp: (up: boolean) => void): void {
    this.setUp = setUp;
    setUp(!this.down);
  }

  suffer(troubles: readonly Trouble[]): void {
    this.troubles = troubles.filter(({ hits }) => hits(this.process));
    const down = this.troubles.some(({ cut }) => cut === 'down');
    if (down === this.down) return;
    this.down = down;
    this.cancelReconnect?.();
    if (down) return this.setUp(false);
    const reconnect = () => this.setUp(this.process.alive);
    this.cancelReconnect = this.world.clock.after(this.dice.scale(10, LONGEST_RECONNECT_MS), reconnect);
  }

  carry({ kind, target, data }: Parcel, arrive: () => void): void {
    const { dice, world } = this;
    if (data) world.tell('published', this.process, target, data);
    if (kind === 'write') world.tell('writeSent', this.process, target);
    // What comes back waits for a turn of the process, which is latency enough.
    let delayMs = kind === 'delivery' || kind === 'reply' ? 0 : this.latencyMs;
    for (const trouble of this.troubles) {
      const { cut, subjects, lost = 0, late = 0, repeated = 0, timedOut = 0, longestDelayMs = 1 } = trouble;
      if (cut) return;
      if (subjects?.test(target) === false) continue;
      if (kind === 'publish' || kind === 'delivery') {
        if (dice.chance(lost)) return world.trace.saw('message lost');
        if (dice.chance(late)) delayMs += dice.scale(1, longestDelayMs);
        if (dice.chance(repeated)) world.clock.after(dice.scale(1, longestDelayMs), arrive);
      } else if (dice.chance(timedOut)) {
        if (dice.chance(0.5)) return;
        if (kind === 'write') world.trace.saw('write late');
        delayMs = dice.int(STORE_TIMEOUT_MS / 2, LATEST_WRITE_MS);
      }
    }
    if (delayMs === 0) arrive();
    else world.clock.after(delayMs, arrive);
  }

  read(bucket: string, key: string, current: Entry | undefined): Entry | undefined {
    const asOf = this.troubles.find(({ staleAsOf }) => staleAsOf !== undefined)?.staleAsOf;
    if (asOf === undefined || this.dice.chance(0.3)) return current;
    const entry = this.world.store.entryAt(bucket, key, asOf);
    if (entry?.revision !== current?.revision) this.world.trace.saw('stale read');
    return entry;
  }

  accepted(bucket: string, key: string, entry: Entry | undefined): void {
    this.world.store.accepted(this.process, bucket, key, entry);
  }
}
