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

/** Whether a bolt with no event time of its own has a hook that could send a batch on. */
export function mayBatch({ built }: Component): boolean {
  if (built.kind === 'spout' || built.time) return false;
  const { definition } = built;
  return (['tick', 'flush', 'onTimer'] as const).some((hook) => definition[hook] !== undefined);
}

/** The time fields of the nearest timed bolts downstream. `components` are in graph order. */
export function timeFieldsAfter({ name }: Component, components: readonly Component[]): string[] {
  const reached = new Set([name]);
  const fields = new Set<string>();
  for (const { built, inputs } of components) {
    inputs.forEach(({ spec }, input) => {
      if (!reached.has(spec.from)) return;
      if (built.kind === 'bolt' && built.time) fields.add(built.time.fields[input]!);
      else reached.add(built.spec.name);
    });
  }
  return [...fields];
}

/** `components` are in graph order. */
export function timedBolts(components: readonly Component[]): TimedBolt[] {
  const upstream = new Map<string, Set<Component>>();
  const nearest = ({ inputs }: Component): Component[] => [
    ...new Set(inputs.flatMap(({ spec }) => [...upstream.get(spec.from)!])),
  ];
  return components.flatMap((component) => {
    const { name, built } = component;
    // Each path back, as far as a spout or a timed bolt.
    const before = nearest(component);
    upstream.set(name, new Set(built.kind === 'spout' || built.time ? [component] : [...before, component]));
    if (built.kind === 'spout' || !built.time) return [];
    const batchers = before.filter(mayBatch);
    return {
      name,
      lagMs: built.time.lagMs,
      spouts: spoutTasks(before),
      bolts: before.filter(({ built }) => built.kind === 'bolt' && built.time).map((bolt) => bolt.name),
      // With no such hook on the way, any bolt might still emit with an empty list of anchors.
      batched: spoutTasks(batchers.length > 0 ? batchers.flatMap(nearest) : before),
      lingers: batchers.some(({ built }) => built.kind === 'bolt' && built.definition.flush === undefined),
    };
  });
}

function spoutTasks(components: readonly Component[]): string[] {
  const spouts = [...new Set(components)].filter(({ built }) => built.kind === 'spout');
  return spouts.flatMap(({ name, taskIds }) => taskIds.map((_, index) => taskName(name, index)));
}
