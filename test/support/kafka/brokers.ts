import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually } from '../cli-process.js';
import { reservePort } from '../ports.js';
import { JavaProcess } from './java.js';
import { JavaPeer } from './peer.js';

const START_LIMIT_MS = 240_000;

export interface BrokersOptions {
  count?: number;
  /** Further listeners, with their protocols, by name. */
  listeners?: Record<string, string>;
  settings?: Record<string, string | number>;
  /** For the tool that formats a broker's folder. */
  formatArgs?: string[];
  jvmFlags?: string[];
}

/** A broker that is also one of its cluster's controllers. */
export class Broker {
  process: JavaProcess | undefined;

  constructor(
    readonly id: number,
    readonly folder: string,
    /** By listener. */
    readonly addresses: Record<string, string>,
    private readonly jvmFlags: string[] | undefined,
  ) {}

  async start() {
    const java = (this.process = new JavaProcess(
      ['kafka.Kafka', `${this.folder}.properties`],
      this.jvmFlags,
    ));
    java.child.stdout.resume();
    let isStarted = false;
    java.child.stderr.on('data', () => (isStarted ||= java.log.includes('Kafka Server started')));
    await eventually(`broker ${this.id} to start`, () => isStarted || !java.running, START_LIMIT_MS);
    if (!isStarted) throw new Error(`broker ${this.id} did not start: ${java.log.slice(-4000)}`);
  }

  /** kill -9. */
  kill() {
    return this.process?.kill();
  }
}

/** A real Kafka cluster on free loopback ports, with Java's clients to talk to it. */
export class TestKafka {
  readonly folder = mkdtempSync(join(tmpdir(), 'natstorm-kafka-'));
  readonly brokers: Broker[] = [];
  java!: JavaPeer;

  static async start(options: BrokersOptions = {}) {
    const kafka = new TestKafka();
    try {
      await kafka.launch(options);
      return kafka;
    } catch (error) {
      await kafka.stop();
      throw error;
    }
  }

  /** As the option `brokers` takes them. */
  address(listener = 'PLAINTEXT') {
    return this.brokers.map(({ addresses }) => addresses[listener]).join();
  }

  async stop() {
    await Promise.all([this.java?.stop(), ...this.brokers.map((broker) => broker.kill())]);
    rmSync(this.folder, { recursive: true, force: true });
  }

  private async launch({ count = 1, listeners, settings, formatArgs = [], jvmFlags }: BrokersOptions) {
    const protocols = { PLAINTEXT: 'PLAINTEXT', CONTROLLER: 'PLAINTEXT', ...listeners };
    for (let id = 1; id <= count; id++) {
      const addresses: Record<string, string> = {};
      for (const name of Object.keys(protocols)) addresses[name] = `127.0.0.1:${await reservePort()}`;
      this.brokers.push(new Broker(id, join(this.folder, `${id}`), addresses, jvmFlags));
    }
    const listed = (entries: object, separator: string) =>
      Object.entries(entries).map((entry) => entry.join(separator));
    const clusterId = `A${randomBytes(16).toString('base64url').slice(1)}`;
    const inSync = Math.min(count, 2);
    this.java = new JavaPeer(this.address(), count);

    const launchOne = async (broker: Broker) => {
      const config = {
        'process.roles': 'broker,controller',
        'node.id': broker.id,
        'log.dirs': broker.folder,
        listeners: listed(broker.addresses, '://'),
        'listener.security.protocol.map': listed(protocols, ':'),
        'controller.listener.names': 'CONTROLLER',
        'controller.quorum.voters': this.brokers.map(({ id, addresses }) => `${id}@${addresses.CONTROLLER}`),
        'initial.broker.registration.timeout.ms': START_LIMIT_MS,
        'broker.heartbeat.interval.ms': 500,
        'broker.session.timeout.ms': count > 1 ? 5000 : 20_000,
        'min.insync.replicas': inSync,
        'offsets.topic.replication.factor': count,
        'offsets.topic.num.partitions': count,
        'transaction.state.log.replication.factor': count,
        'transaction.state.log.num.partitions': count,
        'transaction.state.log.min.isr': inSync,
        // Tests write records with old times, which the default retention would delete at its next check.
        'log.retention.ms': -1,
        'log.cleaner.dedupe.buffer.size': 4_000_000,
        'log.index.size.max.bytes': 1_000_000,
        ...settings,
      };
      const file = `${broker.folder}.properties`;
      writeFileSync(file, listed(config, '=').join('\n'));
      const format = new JavaProcess([
        'kafka.tools.StorageTool',
        'format',
        '-t',
        clusterId,
        '-c',
        file,
        ...formatArgs,
      ]);
      format.child.stdout.resume();
      await format.exited;
      if (format.child.exitCode !== 0) throw new Error(`a broker's folder was not formatted: ${format.log}`);
      await broker.start();
    };
    await Promise.all(this.brokers.map(launchOne));
  }
}
