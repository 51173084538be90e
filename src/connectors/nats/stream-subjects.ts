import type { NatsConnection, StreamInfo } from 'nats';
import { fatal } from '../../api/index.js';
import { quote, quoteAll } from '../../toolkit.js';
import { streamInfo } from './jetstream-api.js';
import { overlap } from './subjects.js';

/** The server takes a filter that can match nothing, and its reader would then wait for ever. */
export async function checkFiltersCanMatch(
  connection: NatsConnection,
  { config }: StreamInfo,
  filters: readonly string[],
): Promise<void> {
  const { name, subjects = [] } = config;
  // Such a stream stores messages under other subjects than those it lists.
  if (config.mirror || config.sources?.length || config.subject_transform) return;
  for (const filter of filters) {
    if (subjects.some((taken) => overlap(filter, taken))) continue;
    // It may have messages from when it took other subjects.
    const { state } = await streamInfo(connection, name, { subjects_filter: filter });
    if (Object.keys(state.subjects ?? {}).length > 0) continue;
    throw fatal(
      `nothing in the stream ${quote(name)} can match ${quote(filter)}, as it takes ${quoteAll(subjects)}: correct the spout's subjects`,
    );
  }
}

/** nats-server 2.9 refuses a filter for subjects that the stream no longer takes, so the reader then sifts all. */
export function acceptedFilter({ config }: StreamInfo, filter: string | undefined): string | undefined {
  const { subjects = [] } = config;
  if (filter === undefined || subjects.length === 0) return filter;
  return subjects.some((taken) => overlap(filter, taken)) ? filter : undefined;
}
