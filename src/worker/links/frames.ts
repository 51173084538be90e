/** What travels on a link. A peer is an executor's id, or the negative of it for that executor's acker. */

/** Each tuple has this many integers in `headers`: its destination, and its tree's owner and root. */
export const HEADER_SIZE = 3;
/** The root of a tuple that is not tracked. In place of an owner it has its origin, for event time. */
export const NO_ROOT = 0;

const TASK_BITS = 15;

export function destinationOf(task: number, input: number): number {
  return (input << TASK_BITS) | task;
}

export function taskOf(destination: number): number {
  return destination & ((1 << TASK_BITS) - 1);
}

export function inputOf(destination: number): number {
  return destination >>> TASK_BITS;
}

export interface TuplesFrame {
  readonly kind: 'tuples';
  readonly headers: Int32Array;
  /** All the tuples' values, end to end. Nobody changes them: readers copy. */
  readonly values: readonly unknown[];
  readonly weight: number;
  /** The tuples' edge ids follow from these; see `edgeHalf`. */
  readonly seedHigh: number;
  readonly seedLow: number;
}

export interface AcksFrame {
  readonly kind: 'acks';
  /** Threes: a root, and the two halves of what to XOR into its tree. */
  readonly xors: Int32Array;
  readonly failures: readonly (readonly [root: number, reason: string])[];
}

/** Says that all the sender had to send before this wave of a drain has been sent. */
export interface MarkFrame {
  readonly kind: 'mark';
  readonly wave: number;
}

/** Parts the tuples that belong in the checkpoint under way from those that do not. */
export interface BarrierFrame {
  readonly kind: 'barrier';
}

export type Frame = TuplesFrame | AcksFrame | MarkFrame | BarrierFrame;

/** All of it is cumulative, so any one makes up for those lost before it. */
export interface Credit {
  readonly type: 'credit';
  /** The last frame received in order. */
  readonly received: number;
  /** Whether a later one is known to have been lost. */
  readonly missing: boolean;
  readonly tuplesTaken: number;
  readonly weightTaken: number;
  /** How many tuples may wait beyond those taken. */
  readonly window: number;
}

export type SenderMessage =
  | { readonly type: 'frame'; readonly sequence: number; readonly frame: Frame }
  | { readonly type: 'probe'; readonly sequence: number };

export interface LinkMessage {
  readonly generation: number;
  readonly from: number;
  readonly body: SenderMessage | Credit;
}

/** Checked by hand: a schema library would copy every frame. */
export function parseLinkMessage(value: unknown): LinkMessage {
  const message = value as LinkMessage | undefined;
  if (message?.body && whole(message.generation, message.from) && isBody(message.body)) return message;
  throw new Error('it is not a link message');
}

function isBody(body: LinkMessage['body']): boolean {
  if (body.type === 'credit') return whole(body.received, body.tuplesTaken, body.weightTaken, body.window);
  return whole(body.sequence) && (body.type === 'probe' || (body.type === 'frame' && isFrame(body.frame)));
}

function isFrame(frame: Frame | undefined): boolean {
  if (frame?.kind === 'tuples') {
    const { headers, values, weight, seedHigh, seedLow } = frame;
    return headers instanceof Int32Array && Array.isArray(values) && whole(weight, seedHigh, seedLow);
  }
  if (frame?.kind === 'acks') return frame.xors instanceof Int32Array && Array.isArray(frame.failures);
  return frame?.kind === 'barrier' || (frame?.kind === 'mark' && whole(frame.wave));
}

function whole(...numbers: number[]): boolean {
  return numbers.every(Number.isInteger);
}
