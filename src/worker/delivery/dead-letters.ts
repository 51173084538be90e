import type { StepLetter } from '../../api/fusion.js';
import { fatal, messageOf } from '../../values/errors.js';
import { MAX_TUPLE_BYTES } from '../../values/limits.js';
import type { Platform } from '../../platform/platform.js';
import { encode } from '../../transport/codec.js';
import { copyOf } from '../../values/snapshot.js';
import type { NewDeadLetter } from '../model/context.js';
import { excerptOf } from '../../values/excerpt.js';
import type { TaskPort } from './delivery.js';

const MAX_REASON_LENGTH = 4000;
/** With this many dead letters still to be stored, a task takes no more input. */
export const MAX_UNWRITTEN_LETTERS = 32;

export type DeadLetterId = Pick<NewDeadLetter, 'id' | 'at'>;

const sequences = new WeakMap<Platform, number>();

/** Ids sort in the order in which they were made. */
export function newDeadLetterId(platform: Platform): DeadLetterId {
  const sortable = (number: number): string => Math.floor(number).toString(36).padStart(9, '0');
  const sequence = sequences.get(platform) ?? 0;
  const at = platform.clock.now();
  sequences.set(platform, sequence + 1);
  return { at, id: `${sortable(at)}${sortable(sequence)}${platform.random.id()}` };
}

/** `input` is the one that the tuple came by. */
export function deadLetterOf(
  id: DeadLetterId,
  { component, index }: TaskPort,
  input: number | undefined,
  tuple: NewDeadLetter['tuple'],
  reason: string,
): NewDeadLetter {
  const letter = {
    ...id,
    component: component.name,
    taskIndex: index,
    tuple,
    error: reason.slice(0, MAX_REASON_LENGTH),
  };
  if (input === undefined) return letter;
  const { name, from, stream } = component.inputs[input]!.spec;
  return { ...letter, input: { name, from, stream } };
}

/** It names all of its component's steps, since after an update the same name may be another step's. */
export function deadLetterOfStep(
  platform: Platform,
  task: TaskPort,
  { step, reason, record }: StepLetter,
): NewDeadLetter {
  try {
    const among = [...task.component.built.spec.steps!];
    return { ...deadLetterOfRecord(platform, task, record, reason), step: { name: step, among } };
  } catch {
    // It is too large for a dead letter, or is not plain data.
    const excerpt = excerptOf(record.value);
    return deadLetterOfRecord(platform, task, { step, excerpt }, reason);
  }
}

/** For what is not a tuple, such as a line that cannot be parsed, or a window. */
export function deadLetterOfRecord(
  platform: Platform,
  task: TaskPort,
  record: unknown,
  reason: string,
): NewDeadLetter {
  const misuse = (complaint: string): Error =>
    fatal(`"${task.component.name}" called out.reject() with ${complaint}`);
  if (typeof record !== 'object' || record === null)
    throw misuse('no record: pass an object that shows the input');
  let tuple: NewDeadLetter['tuple'];
  try {
    tuple = copyOf({ ...record });
  } catch (error) {
    throw misuse(`a record that holds ${messageOf(error)}: pass plain data`);
  }
  if (encode(tuple).length > MAX_TUPLE_BYTES)
    throw misuse(`a record of over ${MAX_TUPLE_BYTES} bytes: cut it short`);
  return deadLetterOf(newDeadLetterId(platform), task, undefined, tuple, messageOf(reason));
}
