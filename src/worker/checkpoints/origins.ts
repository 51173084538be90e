import type { Component } from '../tuples/component.js';
import { NO_ORIGIN, type TimedBolt } from './watermarks.js';

/** In the header of a replayed dead letter. It says nothing of how far any source has come. */
export const REPLAYED = -1;

/** In the header of a tuple that no spout task led to. */
export const NO_TASK = 0;

/** For the header of a tuple that was made from this origin's tuples and others', and may have the time of any. */
export function blended(origin: number): number {
  return origin > NO_TASK ? REPLAYED - origin : origin;
}

export function unblended(origin: number): number {
  return origin < REPLAYED ? REPLAYED - origin : origin;
}

/** Whether the tuple's time may be that of any of several origins. */
export function isBlended(origin: number): boolean {
  return origin <= NO_TASK && origin !== REPLAYED;
}

/** Outlasts an update, which may renumber the tasks. */
export function taskName(component: string, index: number): string {
  return `${component}/${index}`;
}

/** The origin that a tuple's header stands for. A spout task writes its own id there; a timed bolt, its first. */
export function originNamed(id: number, components: Iterable<Component>): string {
  for (const { name, built, taskIds } of components) {
    const index = id - taskIds[0]!;
    if (index >= 0 && index < taskIds.length) return built.kind === 'spout' ? taskName(name, index) : name;
  }
  return NO_ORIGIN;
}

/** `components` are in graph order. */
export function timedBolts(components: readonly Component[]): TimedBolt[] {
  const origins = new Map<string, Set<Component>>();
  return components.flatMap((component) => {
    const { name, built, inputs } = component;
    const sources = new Set(inputs.flatMap(({ spec }) => [...origins.get(spec.from)!]));
    origins.set(name, built.kind === 'spout' || built.time ? new Set([component]) : sources);
    if (built.kind === 'spout' || !built.time) return [];
    const spouts = [...sources].filter((source) => source.built.kind === 'spout');
    return {
      name,
      lagMs: built.time.lagMs,
      spouts: spouts.flatMap((spout) => spout.taskIds.map((_, index) => taskName(spout.name, index))),
      bolts: [...sources].filter((source) => source.built.kind === 'bolt').map((bolt) => bolt.name),
    };
  });
}
