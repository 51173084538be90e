import type { DeadLetter } from '../../cluster/dead-letters.js';
import type { Platform } from '../../platform/platform.js';
import type { Component } from '../tuples/component.js';

const MAX_REASON_LENGTH = 4000;

/** A dead letter, less what the worker adds. Storing one twice makes one. */
export type Letter = Omit<DeadLetter, 'format' | 'topology' | 'run'>;
export type LetterStamp = Pick<Letter, 'id' | 'at'>;

export function letterOf(
  stamp: LetterStamp,
  component: Component,
  taskIndex: number,
  input: number,
  tuple: Letter['tuple'],
  reason: string,
): Letter {
  const { name, from, stream } = component.inputs[input]!.spec;
  const error = reason.slice(0, MAX_REASON_LENGTH);
  return { ...stamp, component: component.name, taskIndex, input: { name, from, stream }, tuple, error };
}

/** Makes ids that sort in the order they were made. */
export function letterStamper({ clock, random }: Platform): () => LetterStamp {
  const sortable = (number: number): string => Math.floor(number).toString(36).padStart(9, '0');
  let sequence = 0;
  return () => {
    const at = clock.now();
    return { at, id: `${sortable(at)}${sortable(sequence++)}${random.id()}` };
  };
}
