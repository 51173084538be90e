/** What a rewind means for the bolts that keep their state. In those, event time never goes back. */
import { upstreamOf } from '../../graph/order.js';
import { Refusal } from '../../actors/actor-system.js';
import type { ComponentSpec, Graph } from '../../api/graph.js';
import { LATE_STREAM } from '../../api/state.js';
import type { CodeRequest } from '../../cluster/messages/nimbus.js';
import { FINISHED_MARK, type DroppedState, type SystemStore } from '../../cluster/stores/manifest.js';
import { hasAllInputEnded, type StoredPosition } from '../../cluster/stores/topology-record.js';
import { quoteAll } from '../../values/names.js';

/** Refuses a rewind whose tuples would be late in a bolt, or count twice in its open windows. */
export function checkTimeCanGoBack(
  old: Graph,
  positions: readonly StoredPosition[],
  { name, graph, rewind = [], dropState = [] }: CodeRequest,
): void {
  const wasThere = (component: string): boolean => old.components.some(({ name }) => name === component);
  const keepsTime = (bolt: ComponentSpec): boolean =>
    old.components.some((before) => before.name === bolt.name && isTimed(before)) &&
    !dropState.some(({ component, store }) => component === bolt.name && store === undefined);
  const rewound = rewind.filter(wasThere);
  const ahead = graph.components.filter(
    (bolt) => keepsTime(bolt) && spoutsBefore(graph, bolt).some((spout) => rewound.includes(spout)),
  );
  if (ahead.length === 0) return;

  const spouts = new Set(ahead.flatMap((bolt) => spoutsBefore(graph, bolt)));
  const flags = [
    ...[...spouts].filter((spout) => !rewind.includes(spout)).map((spout) => `--rewind ${spout}`),
    ...ahead.map((bolt) => `--drop-state ${bolt.name}`),
  ];
  // Once all input has ended, every window has fired, and no spout may be added.
  const orLater = hasAllInputEnded(positions)
    ? ''
    : '; to read later input and keep that state, rename the spout and rewind the new name';
  throw new Refusal(
    `topology "${name}" cannot rewind ${quoteAll(rewound)} and keep the state of ${quoteAll(ahead.map((bolt) => bolt.name))}, where event time has gone on: what is read again would be late, or count twice; to compute it anew, add ${flags.join(' ')}${orLater}`,
  );
}

/**
 * The state that new code starts without. A rewound spout's stored times would pass the tuples that it reads again,
 * and the bolts after it have more input to come, even if they had finished.
 */
export function droppedBy({ graph, rewind, dropState }: CodeRequest): DroppedState[] | undefined {
  if (!rewind || graph.guarantee !== 'exactly-once') return dropState;
  const reached = graph.components.filter((one) =>
    spoutsBefore(graph, one).some((spout) => rewind.includes(spout)),
  );
  return [
    ...(dropState ?? []),
    ...reached.map(({ name, kind }) => ({
      component: name,
      store: kind === 'spout' ? ('__splits' satisfies SystemStore) : FINISHED_MARK,
    })),
  ];
}

function isTimed({ stateful, streams }: ComponentSpec): boolean {
  return stateful && streams.some(({ name }) => name === LATE_STREAM);
}

function spoutsBefore({ components }: Graph, bolt: ComponentSpec): string[] {
  const upstream = upstreamOf(bolt.name, components);
  return components.flatMap(({ kind, name }) => (kind === 'spout' && upstream.has(name) ? name : []));
}
