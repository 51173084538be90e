/** What travels on a link from one executor to another. */
import { fromColumns, toColumns, type Columns } from '../codec/columns.js';
import type { NewDeadLetter } from '../model/context.js';

/**
 * Each tuple has three integers in `headers`: its destination, and then its lineage, which says what it came of.
 * `source` is whoever started that, and `serial` tells it from the source's others: with acking, an executor and
 * one of its tuple trees; with checkpoints, a spout task and one of its splits.
 */
export const HEADER_SIZE = 3;
/** The source, and the serial, of a tuple that has no lineage. */
export const UNTRACKED = 0;
/** With checkpoints, the source of a dead letter that is being replayed. */
export const REPLAYED = -1;

export const TASK_BITS = 15;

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

/**
 * Every tuple sent has a random 64-bit edge id, which is XORed into its tree once when it is sent and once
 * when it is done. Ids do not travel: both ends derive each half from a frame's seed and the tuple's index.
 */
export function edgeHalf(seed: number, index: number): number {
  let bits = (seed + Math.imul(index, 0x9e3779b9)) | 0;
  bits = Math.imul(bits ^ (bits >>> 16), 0x21f0aaad);
  bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
  return bits ^ (bits >>> 15);
}

export interface AcksFrame {
  readonly kind: 'acks';
  /** Threes: a tree's serial, and the two halves of what to XOR into it. */
  readonly xors: Int32Array;
}

/** Says that a bolt has failed a tuple of one of the receiver's trees. */
export interface FailFrame {
  readonly kind: 'fail';
  readonly serial: number;
  readonly reason: string;
  /** Absent if the tuple is not at fault. */
  readonly blame?: Blame | undefined;
}

/** What the task that began a tree needs to show a failed tuple, or to give up on it and ack its edge. */
export interface Blame {
  readonly letter: NewDeadLetter;
  readonly task: number;
  readonly edge: readonly [high: number, low: number];
}

/** Says that the sender has sent all that it had to before this step of a drain. */
export interface DrainFrame {
  readonly kind: 'drain';
  readonly step: number;
}

/** Separates the tuples that belong in the checkpoint under way from those that do not. */
export interface BarrierFrame {
  readonly kind: 'barrier';
}

/** Says how far event time has come for the tuples that follow. */
export interface WatermarksFrame {
  readonly kind: 'watermarks';
  readonly watermarks: readonly (readonly [route: number, Watermark])[];
}

/** How far one source's event time has come, over some of its splits. */
export interface Watermark {
  /** No tuple that keeps to its lag will be older. Infinity if none of the splits is being waited for. */
  readonly bound: number;
  /** The bound of the split that has come furthest. */
  readonly reached: number;
  /** Whether the splits that are not waited for are all idle or ended, and none is merely following. */
  readonly idle: boolean;
  /** Whether it is a spout that has run out of input. */
  readonly ended: boolean;
  /** The highest time that the spouts behind it had when they ran out of input, with no lag taken off. */
  readonly endedAt: number;
}

/** Goes upstream, from a bolt with `time` to its spouts. */
export interface FeedbackFrame {
  readonly kind: 'feedback';
  readonly route: number;
  /** The highest times that have come from these splits since the last feedback. */
  readonly times: readonly { readonly task: number; readonly split: number; readonly highest: number }[];
  /** The bound of the bolt's spout that is furthest behind. */
  readonly slowest: number;
}

export type Frame =
  TuplesFrame | AcksFrame | FailFrame | DrainFrame | BarrierFrame | WatermarksFrame | FeedbackFrame;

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

/** For another process. */
export function packLinkMessage(message: LinkMessage): unknown {
  return withValues(message, toColumns);
}

/** Checked by hand: a schema library would copy every frame. */
export function parseLinkMessage(value: unknown): LinkMessage {
  const message = value as LinkMessage | undefined;
  if (message?.body && whole(message.generation, message.from) && isBody(message.body))
    return withValues(message, (columns: Columns) => fromColumns(columns)) as LinkMessage;
  throw new Error('it is not a link message');
}

function withValues(message: LinkMessage, convert: (values: never) => unknown): unknown {
  const { body } = message;
  if (body.type !== 'frame' || body.frame.kind !== 'tuples') return message;
  return {
    ...message,
    body: { ...body, frame: { ...body.frame, values: convert(body.frame.values as never) } },
  };
}

function isBody(body: LinkMessage['body']): boolean {
  if (body.type === 'credit') return whole(body.received, body.tuplesTaken, body.weightTaken, body.window);
  return whole(body.sequence) && (body.type === 'probe' || (body.type === 'frame' && isFrame(body.frame)));
}

function isFrame(frame: Frame | undefined): boolean {
  switch (frame?.kind) {
    case 'tuples': {
      const { headers, values, weight, seedHigh, seedLow } = frame;
      return headers instanceof Int32Array && values !== undefined && whole(weight, seedHigh, seedLow);
    }
    case 'acks':
      return frame.xors instanceof Int32Array;
    case 'fail':
      return whole(frame.serial);
    case 'drain':
      return whole(frame.step);
    case 'watermarks':
      return Array.isArray(frame.watermarks);
    case 'feedback':
      return Array.isArray(frame.times);
    default:
      return frame?.kind === 'barrier';
  }
}

function whole(...numbers: number[]): boolean {
  return numbers.every(Number.isInteger);
}
