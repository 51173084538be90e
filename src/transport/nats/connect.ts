import { millis, type StreamConfig } from 'nats';
import { sleep } from '../../platform/clock.js';
import type { Platform } from '../../platform/platform.js';
import { checkBucket, checkSameTtl, replicasFor } from '../limits.js';
import { notConnected } from '../pending-replies.js';
import {
  hasFault,
  TransportError,
  type BucketOptions,
  type KeyValue,
  type ObjectStore,
  type StoreOptions,
  type Transport,
} from '../transport.js';
import { LastingConnection } from './connection.js';
import { Dialer, type NatsOptions } from './dialer.js';
import { probeJetStream } from './jetstream-probe.js';
import { bucketConfig, NatsKeyValue } from './key-value.js';
import { NatsObjectStore, objectStoreConfig } from './object-store.js';
import { objectionToPayloadLimit, objectionToReplicas } from './server-fitness.js';
import { Stream } from './stream.js';

export type { NatsOptions };

const ELECTION_PATIENCE_MS = 30_000;
const REOPEN_MS = 250;

/** Fails at once if no server will do, unless told to wait. Once connected, it reconnects for ever. */
export async function connectNats(options: NatsOptions, platform: Platform): Promise<Transport> {
  let clustered = false;
  const dialer = new Dialer(options, platform, async (connection, server) => {
    // The account's limits follow the answer to the login. A flush would outlive a connection that closes.
    await Promise.race([connection.flush(), connection.closed()]);
    if (!connection.info) throw new Error('the connection was closed');
    const objection = objectionToPayloadLimit(connection.info.max_payload);
    if (objection) throw new TransportError('refused', `NATS at ${server} ${objection}`);
    ({ clustered } = await probeJetStream(connection, server, options.access?.domain));
  });
  const first = await dialer.keepDialling((error) => !options.waitForServer || hasFault(error, 'refused'));
  return new NatsTransport(new LastingConnection(first, dialer, platform), clustered, platform);
}

class NatsTransport implements Transport {
  private closed = false;

  constructor(
    readonly bus: LastingConnection,
    readonly clustered: boolean,
    private readonly platform: Platform,
  ) {}

  async keyValue(bucket: string, options: BucketOptions = {}): Promise<KeyValue> {
    const stream = new Stream(this.bus, `KV_${bucket}`, bucket);
    const config = await this.open(stream, bucketConfig(bucket, options), options);
    checkSameTtl(bucket, millis(config.max_age), options.ttlMs ?? 0);
    return new NatsKeyValue(stream, options.maxBytes);
  }

  async objectStore(bucket: string, options: StoreOptions = {}): Promise<ObjectStore> {
    const stream = new Stream(this.bus, `OBJ_${bucket}`, bucket);
    await this.open(stream, objectStoreConfig(bucket), options);
    return new NatsObjectStore(stream, options.maxBytes, this.platform);
  }

  close(): Promise<void> {
    this.closed = true;
    return this.bus.close();
  }

  /** Resolves to the configuration in force, which for an existing stream may not be the one asked for. */
  private async open(
    stream: Stream,
    config: Partial<StreamConfig>,
    options: StoreOptions,
  ): Promise<StreamConfig> {
    checkBucket(stream.bucket);
    const replicas = replicasFor(stream.bucket, options, this.clustered);
    const { clock } = this.platform;
    const deadline = clock.monotonic() + (this.clustered ? ELECTION_PATIENCE_MS : 0);
    for (;;) {
      try {
        return await this.findOrCreate(stream, config, replicas);
      } catch (error) {
        if (!hasFault(error, 'unavailable') || this.closed || clock.monotonic() >= deadline) throw error;
      }
      await sleep(clock, REOPEN_MS);
    }
  }

  private async findOrCreate(
    stream: Stream,
    config: Partial<StreamConfig>,
    replicas: number,
  ): Promise<StreamConfig> {
    let info = await stream.info();
    const version = this.bus.serverVersion;
    if (version === undefined) throw notConnected(`opening ${stream.bucket}`);
    const objection = objectionToReplicas(version, info?.config.num_replicas ?? replicas);
    if (objection)
      throw new TransportError('refused', `${stream.bucket} cannot be replicated, as ${objection}`);
    if (!info) {
      await stream.create({ ...config, num_replicas: replicas }).catch((error: unknown) => {
        if (!hasFault(error, 'forbidden')) throw error;
        throw new TransportError(
          'forbidden',
          `${stream.bucket} does not exist, and this NATS user may not create it: start the cluster's Nimbus first`,
        );
      });
      info = await stream.info();
    }
    if (!info) throw new TransportError('unavailable', `${stream.bucket} was created, but is not ready yet`);
    return info.config;
  }
}
