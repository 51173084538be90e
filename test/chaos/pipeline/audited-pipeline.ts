import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { TestNatsServer } from '../../support/nats-server.js';
import { TestPostgres } from '../../support/postgres-server.js';
import { unlessMissing, type RealCluster } from '../../support/real-cluster.js';
import { KEYS } from '../ledger-format.js';
import { expectOnly, WatchedTopology } from '../watched-topology.js';
import { flawsIn, type Row } from './audit.js';
import { Streams } from './streams.js';

const TOPOLOGY = fileURLToPath(new URL('topology.ts', import.meta.url));

export const SINKS = ['file', 'table', 'stream'] as const;
export type Sink = (typeof SINKS)[number];

let pipelines = 0;

/** One run of the topology that reads JetStream and writes to all three exactly-once sinks. Its audits throw. */
export class AuditedPipeline extends WatchedTopology {
  private readonly file: string;

  private constructor(
    cluster: RealCluster,
    name: string,
    readonly streams: Streams,
    readonly postgres: TestPostgres,
    private readonly elsewhere: TestNatsServer | undefined,
  ) {
    super(cluster, name);
    this.file = join(cluster.folder, `${name}.jsonl`);
  }

  /** Runs `use` once all sinks are writing. The streams are on the cluster's servers, unless they are `elsewhere`. */
  static async with<T>(
    cluster: RealCluster,
    use: (pipeline: AuditedPipeline) => Promise<T>,
    elsewhere?: TestNatsServer,
  ) {
    const name = `pipeline-${++pipelines}`;
    const postgres = await TestPostgres.start();
    let streams: Streams | undefined;
    try {
      await postgres.query('create table counted (n int, count int)');
      streams = await Streams.create(name, elsewhere ? [elsewhere] : cluster.servers);
      const pipeline = new AuditedPipeline(cluster, name, streams, postgres, elsewhere);
      await pipeline.submit();
      await pipeline.flows();
      return await use(pipeline);
    } finally {
      await Promise.all([streams?.remove(), postgres.stop()]);
    }
  }

  submit(start?: 'resume') {
    const { name, file, postgres, elsewhere } = this;
    const args = { name, file, database: postgres.url, ...(elsewhere && { servers: elsewhere.url }) };
    return this.cluster.client.submit({ file: TOPOLOGY, name, workers: 2, args, start });
  }

  /** How many rows each sink has. */
  async sizes() {
    const [inTable] = await this.postgres.column('select count(*)::int from counted');
    return [this.lines().length, inTable as number, await this.streams.written()];
  }

  /** Waits until every sink has written this many more. */
  async flows(rows = 20) {
    const from = await this.sizes();
    await this.until('to flow into every sink', async () =>
      (await this.sizes()).every((size, sink) => size >= from[sink] + rows),
    );
  }

  async rows(sink: Sink): Promise<Row[]> {
    if (sink === 'file') return this.lines().map((line) => JSON.parse(line));
    return sink === 'table' ? this.postgres.query('select n, count from counted') : this.streams.rows();
  }

  /** Ends the input and the topology. Every sink must have every number with its exact count, and only once. */
  async audit(mayRepeat: (sink: Sink, n: number) => boolean = () => false) {
    const { client } = this.cluster;
    await this.flows();
    const total = await this.streams.stopFeeding();
    await this.until('to write the last number of every key', async () => {
      const last = 'select distinct n from counted where n >= $1';
      return (await this.postgres.column(last, [total - KEYS])).length === KEYS;
    });
    await client.kill(this.name, { purge: true });
    expectOnly('dead letters', await client.deadLetters.list(this.name), []);
    for (const sink of SINKS) {
      const { missing, repeated, miscounted } = flawsIn(await this.rows(sink), total);
      expectOnly(`missing from the ${sink}`, missing, []);
      expectOnly(`miscounted in the ${sink}`, miscounted, []);
      expectOnly(
        `repeated in the ${sink}`,
        repeated.filter((n) => !mayRepeat(sink, n)),
        [],
      );
    }
  }

  /** Whole ones only. */
  private lines() {
    return (unlessMissing(() => readFileSync(this.file, 'utf8')) ?? '').split('\n').slice(0, -1);
  }
}
