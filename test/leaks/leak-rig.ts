import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { connect } from 'nats';
import { packBundle } from '../../src/bundle/format.js';
import { bundleFile } from '../../src/client/submit-request.js';
import { SWEEP_INTERVAL_MS, TOMBSTONE_MS } from '../../src/nimbus/reconciler/sweeper.js';
import { usageOf } from '../../src/platform/folders.js';
import { eventually } from '../support/cli-process.js';
import { RealCluster, type Daemon } from '../support/real-cluster.js';

const WEIGHED = fileURLToPath(new URL('weighed.js', import.meta.url));
const STATE = 'natstorm-default-state';
const TOPOLOGY = fileURLToPath(new URL('../security/fixtures/tally.ts', import.meta.url));

/** A real cluster, whose disk, JetStream and daemons can be measured between submits and kills. */
export class LeakRig {
  atStart: Awaited<ReturnType<LeakRig['footprint']>>;
  peakFiles = 0;
  private readonly bundle = bundleFile({ file: TOPOLOGY });
  private readonly weighings = new Map<Daemon, number>();

  private constructor(readonly cluster: RealCluster) {}

  static async start(...supervisorArgs: string[]) {
    const options = { supervisors: 1, bin: WEIGHED, supervisorArgs: ['--keep-logs', '0', ...supervisorArgs] };
    const rig = new LeakRig(await RealCluster.start(options));
    // Both are stored, and stay.
    await eventually('a lease and a survey of the storage', async () => {
      const { nimbuses, storage } = await rig.cluster.client.cluster();
      return nimbuses.some(({ leading }) => leading) && storage?.limit !== undefined;
    });
    rig.atStart = await rig.footprint();
    return rig;
  }

  /** A new name and new code each time; every third is large enough to go by the object store. */
  async cycle(n: number) {
    const { client } = this.cluster;
    const { bytes, graph } = await this.bundle;
    const data = randomBytes(n % 3 === 0 ? 1_200_000 : 1000).toString('base64');
    const contents = {
      ...JSON.parse(gunzipSync(bytes).toString()),
      assets: [{ name: 'filler', mode: 0o644, data }],
    };
    const name = `cycle-${n}`;
    await client.submitBundle({ name, graph, bytes: await packBundle(contents) });
    this.peakFiles = Math.max(this.peakFiles, (await this.footprint()).files);
    await client.kill(name, { purge: true });
    await client.deadLetters.purge(name);
  }

  /** Resolves to the footprint once it is as at the start, but for tombstones and the streams that are `ignored`. */
  async untilSwept(...ignored: string[]) {
    let now;
    const isBack = async () => {
      now = await this.footprint();
      now.stored[`KV_${STATE}`] -= await this.tombstones();
      for (const stream of ignored) now.stored[stream] = this.atStart.stored[stream];
      return isDeepStrictEqual(now, this.atStart);
    };
    await eventually('the sweeps', isBack).catch(() => {
      throw new Error(`${JSON.stringify(now)} is left, where there was ${JSON.stringify(this.atStart)}`);
    });
    return now as LeakRig['atStart'];
  }

  async untilTombstonesSwept() {
    const isSwept = async () => (await this.tombstones()) === 0;
    await eventually('the sweep of the tombstones', isSwept, TOMBSTONE_MS + 2 * SWEEP_INTERVAL_MS);
  }

  async weigh(daemon: Daemon): Promise<{ data: number; code: number; handles: number }> {
    const count = (this.weighings.get(daemon) ?? 0) + 1;
    this.weighings.set(daemon, count);
    daemon.process.signal('SIGUSR2');
    return JSON.parse((await daemon.process.printed(new RegExp(`weighing ${count} (.*)\\n`)))[1]);
  }

  private async tombstones() {
    const nats = await connect({ servers: this.cluster.url });
    const { streams } = await nats.jetstreamManager();
    const { state } = await streams.info(`KV_${STATE}`, { subjects_filter: `$KV.${STATE}.topology.*` });
    await nats.close();
    return Object.keys(state.subjects ?? {}).length - (await this.cluster.client.list()).length;
  }

  /** The folders `code`, `logs` and `state` count as empty before they are made. */
  private async footprint() {
    const folder = this.cluster.folderOf('s1');
    const files = readdirSync(folder).flatMap((entry) =>
      ['code', 'logs', 'state', 'workers'].includes(entry) ? readdirSync(`${folder}/${entry}`) : entry,
    ).length;
    const nats = await connect({ servers: this.cluster.url });
    const streams = await (await nats.jetstreamManager()).streams.list().next();
    await nats.close();
    const stored = Object.fromEntries(streams.map(({ config, state }) => [config.name, state.messages]));
    const consumers = streams.reduce((sum, { state }) => sum + state.consumer_count, 0);
    return { files, diskBytes: (await usageOf(folder)).bytes, stored, consumers };
  }
}
