import type { RealCluster, RealClusterOptions } from '../support/real-cluster.js';

/** One way to hurt a cluster, and the audit of what it must then do. */
export interface Fault {
  name: string;
  /** What happens, and what is required. */
  claim: string;
  needs?: 'three servers' | 'namespaces';
  /** For servers that are set up in a way of their own. Faults with the same object can share a cluster. */
  setUp?: RealClusterOptions;
  /** It spends most of its time waiting, so others can run beside it. */
  waits?: boolean;
  /** Throws if an audit fails. Leaves the cluster whole. */
  run(scene: Scene): Promise<Figure[]>;
}

export interface Scene {
  /** With two Nimbuses and at least two supervisors. */
  cluster: RealCluster;
  /** Whether faults last their full time, or only as long as a test needs. */
  full: boolean;
  pick<T>(choices: readonly T[]): T;
}

export interface Figure {
  what: string;
  ms: number;
  targetMs?: number;
}

export const FLOWING = 'flowing again after';
export const PAUSE = 'longest pause';
