import { destinationOf } from '../links/frames.js';
import type { Batch, Outbox } from '../links/outbox.js';
import type { Layout } from '../layout.js';
import type { Component } from '../tuples/component.js';
import type { Emission } from '../tuples/emission.js';
import { Route, SEVERAL } from './route.js';

/** Sees every tuple that is sent, replays too. */
export type Tap = (emission: Emission) => void;

interface Reader {
  readonly route: Route;
  /** Both by task index. */
  readonly batches: readonly Batch[];
  readonly destinations: readonly number[];
}

/** Puts an executor's tuples in the batches of the tasks that their groupings choose. */
export class Router {
  /** By stream index. */
  private readonly readers: readonly (readonly Reader[])[];

  constructor(
    executor: number,
    component: Component,
    layout: Layout,
    private readonly outbox: Outbox,
    private readonly tap: Tap | undefined,
  ) {
    this.readers = component.streams.map(({ subscriptions }) =>
      subscriptions.map((subscription) => ({
        route: new Route(subscription, (task) => layout.isLocal(task), executor - component.taskIds[0]!),
        batches: subscription.taskIds.map((task) => outbox.batchFor(layout.executorOf(task))),
        destinations: subscription.taskIds.map((task) => destinationOf(task, subscription.input)),
      })),
    );
  }

  /** Sends the tuple as part of a tree, and leaves the XOR of its new edges in the outbox. */
  send(emission: Emission, owner: number, root: number): void {
    const { outbox } = this;
    outbox.edgesHigh = outbox.edgesLow = 0;
    this.tap?.(emission);
    const readers = this.readers[emission.stream.index]!;
    for (let i = 0; i < readers.length; i++) {
      const { route, batches, destinations } = readers[i]!;
      const index = route.pick(emission.values);
      if (index !== SEVERAL) {
        outbox.add(batches[index]!, destinations[index]!, emission, owner, root);
        continue;
      }
      for (const chosen of emission.choices?.[i] ?? route.everyTask) {
        outbox.add(batches[chosen]!, destinations[chosen]!, emission, owner, root);
      }
    }
  }
}
