import { Acker, type Tree } from '../acking/acker.js';
import { Acks } from '../acking/acks.js';
import { blended, NO_TASK, REPLAYED } from '../checkpoints/origins.js';
import { fingerprintOf } from '../checkpoints/setbacks.js';
import type { Layout } from '../layout.js';
import { destinationOf, NO_ROOT } from '../links/frames.js';
import type { Links } from '../links/links.js';
import { Outbox, type Outgoing } from '../links/outbox.js';
import type { Component } from '../tuples/component.js';
import type { Emission } from '../tuples/emission.js';
import type { Arrival } from './arrival.js';
import { Router } from './router.js';
import type { Surroundings } from './surroundings.js';

/** An executor's way of sending tuples and keeping their trees right. It lasts for one generation. */
export class Wiring {
  readonly acker = new Acker();
  readonly outbox: Outbox;
  private readonly acks: Acks;
  readonly router: Router;
  /** Set for a bolt with `time`, whose output keeps to its own order and not to that of the spouts. */
  private readonly ownOrigin: number | undefined;
  closed = false;

  constructor(
    private readonly executor: number,
    private readonly component: Component,
    layout: Layout,
    links: Links,
    private readonly surroundings: Surroundings,
  ) {
    const { platform, tap } = surroundings;
    const { built, taskIds } = component;
    this.ownOrigin = built.kind === 'bolt' && built.time ? taskIds[0] : undefined;
    this.outbox = new Outbox(links, platform.random);
    this.acks = new Acks(links);
    this.router = new Router(executor, component, layout, this.outbox, tap);
  }

  /** Sends the first tuple of a new tree. */
  sendRoot(emission: Emission, tree: Tree): void {
    const { acker, outbox } = this;
    const root = acker.open(tree);
    this.router.send(emission, this.executor, root);
    acker.xor(root, outbox.edgesHigh, outbox.edgesLow);
  }

  /** Sends a tuple to one of this executor's own tasks, as the root of the tree if there is one. */
  sendToSelf(task: number, input: number, tuple: Outgoing, tree: Tree | undefined): void {
    const { acker, outbox, executor } = this;
    const root = tree ? acker.open(tree) : NO_ROOT;
    outbox.edgesHigh = outbox.edgesLow = 0;
    // An executor that waited for credit from itself would never take the tuple that earns it.
    outbox.add(
      outbox.batchFor(executor, false),
      destinationOf(task, input),
      tuple,
      tree ? executor : REPLAYED,
      root,
    );
    if (tree) acker.xor(root, outbox.edgesHigh, outbox.edgesLow);
  }

  sendUntracked(emission: Emission, spoutTask = NO_TASK): void {
    this.router.send(emission, this.ownOrigin ?? spoutTask, NO_ROOT);
  }

  /** Sends an untracked tuple that was made from the tuples of this origin and of others. */
  sendBlended(emission: Emission, origin: number): void {
    this.sendUntracked(emission, blended(origin));
  }

  /** Sends a tuple as part of the tree of one that arrived. Once the generation is over, that tree replays. */
  sendChild(emission: Emission, arrival: Arrival, parent: number): void {
    if (this.closed) return;
    const owner = this.ownOrigin ?? arrival.owner(parent);
    const root = arrival.root(parent);
    this.router.send(emission, owner, root);
    this.acks.xor(owner, root, this.outbox.edgesHigh, this.outbox.edgesLow);
  }

  ack(arrival: Arrival, tuple: number): void {
    const root = arrival.root(tuple);
    if (root === NO_ROOT || this.closed) return;
    this.acks.xor(arrival.owner(tuple), root, arrival.edgeHigh(tuple), arrival.edgeLow(tuple));
  }

  fail(arrival: Arrival, tuple: number, reason: string): void {
    if (this.closed) return;
    const { surroundings, component } = this;
    if (surroundings.guarantee !== 'exactly-once')
      return this.acks.fail(arrival.owner(tuple), arrival.root(tuple), reason);
    surroundings.rollBack({
      report: {
        component: component.name,
        message: `a tuple was failed: ${reason}`,
        tuple: arrival.describe(tuple),
      },
      fingerprint: fingerprintOf(component.name, arrival.read(tuple)),
      attempts: Infinity,
    });
  }

  flush(): void {
    this.outbox.flush();
    this.acks.flush();
  }

  close(): void {
    this.closed = true;
    this.acker.abandon('the workers changed before it was done');
  }
}
