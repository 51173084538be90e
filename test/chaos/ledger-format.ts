// What the audited topology and its auditor share: three files in one folder.

/** Spout tasks. Each numbers its own lane from 0. */
export const LANES = 2;
export const KEYS = 16;

/** One JSON line for each arrival at the sink. */
export const DELIVERIES = 'deliveries';
/** One JSON line for each event. */
export const EVENTS = 'events';
/** Written by the auditor, read by the tasks. */
export const ORDERS = 'orders';

export interface Delivery {
  lane: number;
  n: number;
  at: number;
  /** The spout, the relay and the sink that it went through. */
  path: [task: number, pid: number][];
}

export type LedgerEvent = { pid: number; thread: number; at: number } & Happening;

export type Happening =
  { type: 'resource-opened' | 'resource-closed' | 'trouble' } | { type: 'total'; key: number; count: number };

/** What the relay does wrong. */
export type Trouble =
  | { kind: 'slow' | 'block'; ms: number }
  | { kind: 'fail'; oneIn: number }
  /** On these numbers of lane 0, every time. */
  | { kind: 'throw' | 'reject'; on: number[] }
  /** On every tuple. */
  | { kind: 'exit' | 'uncaught' | 'loop' };

export interface Orders {
  trouble?: Trouble;
  /** For each lane, the number at which it ends. */
  ends?: number[];
}
