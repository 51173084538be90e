import type { KeyedBy } from '../api/bolt.js';
import { TopologyError } from '../values/errors.js';
import type { ComponentSpec, InputSpec } from '../api/graph.js';
import { quoteAll } from '../values/names.js';

/** The fields of a bolt's key in one of its inputs. */
export function keyIn(keyedBy: KeyedBy | undefined, { name = '' }: InputSpec): readonly string[] {
  if (Array.isArray(keyedBy)) return keyedBy as readonly string[];
  return (keyedBy as Record<string, readonly string[]> | undefined)?.[name] ?? [];
}

/** Refuses groupings that could send tuples with equal keys to different tasks. */
export function checkKeyedInputs({ name, tasks, inputs }: ComponentSpec, keyedBy: KeyedBy | undefined): void {
  const keyed = inputs.filter((input) => keyIn(keyedBy, input).length > 0);
  if (tasks === 1 || keyed.every(({ grouping }) => grouping === 'global')) return;
  // Part of the key will do, if it is the same part, in the same order, in every input.
  const places = (input: InputSpec): number[] =>
    input.grouping === 'byFields' ? input.fields!.map((field) => keyIn(keyedBy, input).indexOf(field)) : [-1];
  const wrong =
    keyed.find((input) => places(input).includes(-1)) ??
    keyed.find((input) => places(input).join() !== places(keyed[0]!).join());
  if (!wrong) return;
  const advice = keyed.map((input) => `"${input.from}" with byFields(${quoteAll(keyIn(keyedBy, input))})`);
  throw new TopologyError(
    `bolt "${name}" has ${tasks} tasks, and its grouping of "${wrong.from}" would split a key among them: read ${advice.join(' and ')}, or give it one task`,
  );
}
