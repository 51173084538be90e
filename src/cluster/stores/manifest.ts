/** What a checkpoint consists of, and how the next one comes of it. */
import { z } from 'zod';
import { count, name } from '../schema.js';
import { stampSchema } from './checkpoint-record.js';

/** Some tasks of a component, in hexadecimal, with a bit for each index. */
const taskSetSchema = z.string().regex(/^[0-9a-f]+$/);

/** Changes to the state of some of a component's tasks. It is written once. */
const segmentSchema = z.object({
  name,
  component: name,
  stamp: stampSchema.readonly(),
  bytes: count,
  crc: count,
  /** Those that still need it. */
  tasks: taskSetSchema,
});
export type StoredSegment = z.infer<typeof segmentSchema>;

/** A store that has entries. `lazy` says that `prepare` does not open it. */
const storeSchema = z.object({
  component: name,
  name,
  version: count,
  layout: z.string().optional(),
  lazy: z.boolean(),
});
export type StoredStore = z.infer<typeof storeSchema>;

/** In format 1, each task had segments of its own. */
const chainSchema = z.object({ component: name, index: count, segments: z.array(stampSchema.readonly()) });
export type Chain = z.infer<typeof chainSchema>;

/** How far event time has come for one bolt. */
const eventClockSchema = z.object({
  component: name,
  watermark: z.number().optional(),
  /** Stored by 0.1.0: how far behind the watermark the bolt's windows have reached. */
  reachMs: z.number().optional(),
});
type EventClock = z.infer<typeof eventClockSchema>;

export const manifestSchema = z.object({
  /** Oldest first. A task's state is those that it needs, applied in order. */
  segments: z.array(segmentSchema).default([]),
  chains: z.array(chainSchema).default([]),
  stores: z.array(storeSchema).default([]),
  clocks: z.array(eventClockSchema),
});
/** All of a checkpoint but the spouts' positions, which are in the topology's record. */
export type Manifest = z.infer<typeof manifestSchema>;

export const EMPTY_MANIFEST: Manifest = { segments: [], chains: [], stores: [], clocks: [] };

/** What one executor has to say of its state at a checkpoint. */
export const stateChangeSchema = z.object({
  tasks: taskSetSchema,
  added: z.array(segmentSchema),
  /** The names of segments that its tasks no longer need. */
  dropped: z.array(name),
  stores: z.array(storeSchema),
});
export type StateChange = z.infer<typeof stateChangeSchema>;

/** State that an update lets go of: one store, or all that a component has. */
export const droppedStateSchema = z.object({ component: name, store: z.string().max(64).optional() });
export type DroppedState = z.infer<typeof droppedStateSchema>;

/** As the `store` of a DroppedState: only a bolt's note that it has seen the end of input. */
export const FINISHED_MARK = '__finished';

export function taskSetOf(indexes: readonly number[]): string {
  return indexes.reduce((bits, index) => bits | (1n << BigInt(index)), 0n).toString(16);
}

/** Tells whether a task's index is in the set. */
export function taskSetTest(tasks: string): (index: number) => boolean {
  return (index) => ((parseInt(tasks.at(-1 - (index >> 2)) ?? '0', 16) >> (index & 3)) & 1) === 1;
}

/** The part that concerns these many tasks of each component. */
export function manifestFor(manifest: Manifest, taskCounts: ReadonlyMap<string, number>): Manifest {
  const countOf = ({ component }: { component: string }): number => taskCounts.get(component) ?? 0;
  return {
    segments: manifest.segments.flatMap((segment) =>
      neededBy(segment, (1n << BigInt(countOf(segment))) - 1n),
    ),
    chains: manifest.chains.filter((chain) => chain.index < countOf(chain)),
    stores: manifest.stores.filter(countOf),
    clocks: manifest.clocks.filter(countOf),
  };
}

/** `reports` come from all tasks, which have by now written anew whatever they had in chains. */
export function nextManifest(
  last: Manifest,
  reports: readonly { component: string; state?: StateChange | undefined; watermark?: number | undefined }[],
): Manifest {
  const changes = reports.flatMap(({ state }) => state ?? []);
  const leaving = new Map<string, bigint>();
  for (const { dropped, tasks } of changes)
    for (const name of dropped) leaving.set(name, (leaving.get(name) ?? 0n) | BigInt(`0x${tasks}`));
  const kept = last.segments.flatMap((segment) =>
    leaving.has(segment.name) ? neededBy(segment, ~leaving.get(segment.name)!) : segment,
  );

  const clocks = new Map<string, EventClock>();
  for (const { component, reachMs } of last.clocks)
    if (reachMs) clocks.set(component, { component, reachMs });
  for (const { component, watermark } of reports) {
    if (watermark === undefined) continue;
    const known = clocks.get(component);
    clocks.set(component, {
      ...known,
      component,
      watermark: Math.max(watermark, known?.watermark ?? -Infinity),
    });
  }
  const stores = changes.flatMap((change) => change.stores);
  return {
    segments: [...kept, ...changes.flatMap(({ added }) => added)],
    chains: [],
    stores: sorted(new Map(stores.map((store) => [`${store.component}/${store.name}`, store]))),
    clocks: sorted(clocks),
  };
}

/** The segment, for those of its tasks that are among these; or nothing, if none is. */
function neededBy(segment: StoredSegment, among: bigint): StoredSegment[] {
  const tasks = BigInt(`0x${segment.tasks}`) & among;
  return tasks === 0n ? [] : [{ ...segment, tasks: tasks.toString(16) }];
}

function sorted<Item>(byName: ReadonlyMap<string, Item>): Item[] {
  return [...byName.keys()].sort().map((name) => byName.get(name)!);
}

/** The runtime keeps its own things in stores too. Users' names cannot start like these. */
export type SystemStore =
  '__timers' | '__holds' | '__splits' | '__commits' | '__replayed' | '__task' | '__stores';
