import { ActorSystem } from '../actors/actor-system.js';
import { checkName } from '../values/names.js';
import { GB } from '../values/size.js';
import type { Platform } from '../platform/platform.js';
import type { Bus, Transport } from '../transport/transport.js';
import { Addresses } from './messages/addresses.js';
import { bundleStore, type BundleStore } from './stores/bundle-store.js';
import { CheckpointStore } from './stores/checkpoint-store.js';
import type { CheckpointBucket } from './stores/checkpoints.js';
import { DEAD_LETTER_STORE_BYTES, DeadLetters } from './stores/dead-letters.js';
import { ErrorLogs } from './stores/error-logs.js';
import {
  nimbusBeatSchema,
  silenceLimitMs,
  supervisorBeatSchema,
  workerBeatSchema,
  type NimbusBeat,
  type SupervisorBeat,
  type WorkerBeat,
} from './stores/heartbeats.js';
import { leaseSchema, type Lease } from './stores/lease-record.js';
import { Records } from './stores/records.js';
import { releaseLogSchema, type ReleaseLog } from './stores/releases.js';
import { StorageReporter } from './stores/storage-report.js';
import { Storage } from './stores/storage.js';
import { submissionSchema, type Submission } from './stores/submission.js';
import { Topologies } from './stores/topologies.js';

export const DEFAULT_CLUSTER = 'default';
const BUNDLE_STORE_BYTES = 4 * GB;

/** One process's handle on a cluster: its actors, and the cluster's state in JetStream. */
export interface Cluster extends Platform {
  readonly name: string;
  /** Whether NATS itself is clustered. */
  readonly clustered: boolean;
  readonly bus: Bus;
  readonly actors: ActorSystem;
  readonly addresses: Addresses;
  readonly topologies: Topologies;
  readonly submissions: Records<Submission>;
  readonly errors: ErrorLogs;
  /** Only under `serve`. */
  readonly releases: Records<ReleaseLog>;
  /** One record, with the id `nimbus`. */
  readonly leases: Records<Lease>;
  /** A heartbeat expires a little after the silence limit. */
  readonly nimbusBeats: Records<NimbusBeat>;
  readonly supervisorBeats: Records<SupervisorBeat>;
  readonly workerBeats: Records<WorkerBeat>;
  readonly bundles: BundleStore;
  readonly deadLetters: DeadLetters;
  /** Read and written through `Checkpoints`. */
  readonly checkpoints: CheckpointBucket;
  readonly storage: Storage;
  readonly storageReporter: StorageReporter;
  /** Closes the connection that it was opened on. */
  close(): Promise<void>;
}

export interface ClusterOptions {
  readonly name?: string | undefined;
  /** For stores that do not exist yet. */
  readonly replicas?: number | undefined;
}

export async function openCluster(
  transport: Transport,
  platform: Platform,
  { name = DEFAULT_CLUSTER, replicas }: ClusterOptions = {},
): Promise<Cluster> {
  const prefix = `natstorm-${checkName('cluster', name)}`;
  const heartbeats = heartbeatStore(name, transport.clustered);
  const [state, beats, letters, checkpoints, bundles] = await Promise.all([
    transport.keyValue(`${prefix}-state`, { replicas, accountShare: 0.02 }),
    transport.keyValue(heartbeats.bucket, { replicas, ttlMs: heartbeats.ttlMs }),
    transport.keyValue(`${prefix}-letters`, {
      replicas,
      maxBytes: DEAD_LETTER_STORE_BYTES,
      accountShare: 0.04,
    }),
    transport.keyValue(`${prefix}-checkpoints`, { replicas, accountShare: 0.35 }),
    transport.objectStore(`${prefix}-bundles`, { replicas, maxBytes: BUNDLE_STORE_BYTES }),
  ]);
  const actors = new ActorSystem(transport.bus, platform);
  const addresses = new Addresses(name);
  const topologies = new Topologies(state, actors, addresses, platform);
  const storage = new Storage(state, { checkpoints, deadLetters: letters, bundles });
  return {
    clock: platform.clock,
    random: platform.random,
    log: platform.log,
    name,
    clustered: transport.clustered,
    bus: transport.bus,
    actors,
    addresses,
    topologies,
    submissions: new Records(state, 'submission', submissionSchema),
    errors: new ErrorLogs(state),
    releases: new Records(state, 'releases', releaseLogSchema),
    leases: new Records(state, 'lease', leaseSchema),
    nimbusBeats: new Records(beats, 'nimbus', nimbusBeatSchema),
    supervisorBeats: new Records(beats, 'supervisor', supervisorBeatSchema),
    workerBeats: new Records(beats, 'worker', workerBeatSchema),
    bundles: bundleStore(bundles, storage),
    checkpoints: new CheckpointStore(checkpoints, storage, topologies, platform.clock),
    deadLetters: new DeadLetters(letters, storage, platform.clock),
    storage,
    storageReporter: new StorageReporter(
      storage,
      { checkpoints, deadLetters: letters },
      topologies,
      platform.clock,
    ),
    close: () => transport.close(),
  };
}

export function heartbeatStore(cluster: string, clustered: boolean): { bucket: string; ttlMs: number } {
  return { bucket: `natstorm-${cluster}-heartbeats`, ttlMs: silenceLimitMs(clustered) + 3000 };
}
