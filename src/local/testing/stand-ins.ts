import type { Bolt } from '../../api/bolt.js';
import { TopologyError } from '../../values/errors.js';
import { quote, quoteAll } from '../../values/names.js';
import type { Spout } from '../../api/spout.js';
import type { Topology, TopologyBuilder } from '../../api/topology.js';
import { Feed } from './feed.js';
import type { SpoutGate } from './spout-gate.js';
import type { Watcher } from './watcher.js';

export type StandIn = readonly object[] | Spout<unknown, unknown>;

/** Rebuilds a topology with a test's stand-ins for its spouts, and every hook watched. */
export class StandIns {
  readonly feeds = new Map<string, Feed>();
  private readonly spouts = new Map<string, Spout>();
  private readonly seen = new Set<string>();

  constructor(
    given: Readonly<Record<string, StandIn>>,
    private readonly watcher: Watcher,
    private readonly gate: SpoutGate,
  ) {
    for (const [name, standIn] of Object.entries(given)) {
      if (Array.isArray(standIn)) this.feeds.set(name, new Feed()).get(name)!.add(standIn);
      else this.spouts.set(name, standIn as Spout);
    }
  }

  applyTo(topology: Topology): Topology {
    // What is not a topology, a spout or a bolt goes on as it is, to be refused as at a submit.
    if (typeof topology?.build !== 'function') return topology;
    const builder = (t: TopologyBuilder): TopologyBuilder => ({
      from: (name) => t.from(name),
      spout: (name, spout, options) =>
        t.spout(name, this.spout(name, spout as Spout) as typeof spout, options),
      bolt: (name, bolt, options) =>
        t.bolt(
          name,
          bolt?.kind === 'bolt' ? (this.watcher.watch(name, bolt as Bolt) as typeof bolt) : bolt,
          options,
        ),
    });
    return { ...topology, build: (t, args) => topology.build(builder(t), args) };
  }

  /** Call once the topology has been built. */
  checkAllUsed(): void {
    const unused = [...this.feeds.keys(), ...this.spouts.keys()].find((name) => !this.seen.has(name));
    if (unused === undefined) return;
    throw new TopologyError(
      `the topology has no spout ${quote(unused)} to replace; its spouts are ${quoteAll([...this.seen])}`,
    );
  }

  private spout(name: string, original: Spout): Spout {
    this.seen.add(name);
    const spout = this.spouts.get(name) ?? original;
    if (spout?.kind !== 'spout' || !spout.nextTuple) return spout;
    const feed = this.feeds.get(name);
    return feed ? feed.spout(spout) : this.gate.guard(name, this.watcher.watch(name, spout));
  }
}
