import { destinationOf } from '../links/frames.js';
import type { Batch, Outbox, Outgoing } from '../links/outbox.js';
import type { Layout } from '../layout.js';
import type { Component } from '../tuples/component.js';
import type { Emission } from '../tuples/emission.js';
import { Route, SEVERAL } from './route.js';

const SENDER_WEIGHT = 3;

/** Sees every tuple that is sent, replays too. */
export type Tap = (emission: Emission) => void;

interface Reader {
  readonly route: Route;
  readonly origins: boolean;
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
        origins: subscription.origins,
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
      const { route, origins, batches, destinations } = readers[i]!;
      const index = origins || emission.choices?.[i] ? SEVERAL : route.pick(emission.values);
      if (index !== SEVERAL) {
        outbox.add(batches[index]!, destinations[index]!, emission, owner, root);
        continue;
      }
      const tuple = origins ? withSender(emission) : emission;
      for (const chosen of emission.choices?.[i] ?? chooseAll(route, emission)) {
        outbox.add(batches[chosen]!, destinations[chosen]!, tuple, owner, root);
      }
    }
  }

  /** Settles where the tuple will go whenever it is sent, and returns those tasks' ids. */
  address(emission: Emission): number[] {
    const { index, subscriptions } = emission.stream;
    emission.choices = this.readers[index]!.map(
      ({ route }, i) => emission.choices?.[i] ?? chooseAll(route, emission),
    );
    return emission.choices.flatMap((chosen, i) => chosen!.map((task) => subscriptions[i]!.taskIds[task]!));
  }
}

function chooseAll(route: Route, { values }: Emission): readonly number[] {
  const index = route.pick(values);
  return index === SEVERAL ? route.everyTask : [index];
}

function withSender({ values, weight, sender }: Emission): Outgoing {
  return { values: [...values, sender], weight: weight + SENDER_WEIGHT };
}
