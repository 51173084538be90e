import { fatal } from '../../api/errors.js';
import { MAX_TUPLE_BYTES } from '../../api/limits.js';
import type { DeadLetter } from '../../cluster/dead-letters.js';
import { messageOf } from '../../platform/errors.js';
import type { Platform } from '../../platform/platform.js';
import { encode } from '../../transport/codec.js';
import type { Component } from '../tuples/component.js';
import { copyOf } from '../tuples/snapshot.js';

const MAX_REASON_LENGTH = 4000;
/** With this many dead letters still to be stored, a task takes no more input. */
export const MAX_UNBURIED = 32;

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

/** What a spout gave up on before it was a tuple, so it came by no input. */
export function spoutLetterOf(
  stamp: LetterStamp,
  { name }: Component,
  taskIndex: number,
  record: unknown,
  reason: string,
): Letter {
  const misuse = (complaint: string): Error => fatal(`"${name}" called out.reject() with ${complaint}`);
  if (typeof record !== 'object' || record === null)
    throw misuse('no record: pass an object that shows the input');
  let tuple: Letter['tuple'];
  try {
    tuple = copyOf({ ...record }) as Letter['tuple'];
  } catch (error) {
    throw misuse(`a record that holds ${messageOf(error)}: pass plain data`);
  }
  if (encode(tuple).length > MAX_TUPLE_BYTES)
    throw misuse(`a record of over ${MAX_TUPLE_BYTES} bytes: cut it short`);
  return { ...stamp, component: name, taskIndex, tuple, error: reason.slice(0, MAX_REASON_LENGTH) };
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
