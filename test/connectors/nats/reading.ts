import { topology } from 'natstorm';
import { jetStreamSpout } from 'natstorm/nats';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { NAME, sink } from '../../support/local-rig.js';

/** A checkpointed topology that reads a stream, and can be stopped and resumed with other options. */
export class Reading extends LiveRig {
  readonly got = sink();
  /** The spout waits once the sink has this many, so that the run cannot complete before a test is ready. */
  holdAt = Infinity;

  constructor(
    private readonly options,
    private readonly placing,
  ) {
    super();
  }

  static async start(options, placing = {}) {
    const reading = new Reading(options, placing);
    await reading.submit(reading.build({}), Reading.settings);
    return reading;
  }

  private static readonly settings = { workers: 1, guarantee: 'exactly-once', checkpointEvery: '50ms' };

  /** `position` stands in for the stored one. */
  private build({ position = undefined, ...changes }) {
    const plain = jetStreamSpout({ fields: ['n'], ...this.options, ...changes });
    const source = {
      ...plain,
      open: (task) => plain.open(position ? { ...task, position } : task),
      nextTuple: (out, self) =>
        this.got.tuples.length < this.holdAt ? plain.nextTuple(out, self) : undefined,
    };
    return (t) =>
      void t.bolt('sink', this.got.bolt, { inputs: [t.spout('source', source, this.placing).shuffle()] });
  }

  /** Updates the topology, or resumes it if it was killed. */
  again(changes = {}, mode = {}) {
    const bundle = this['definitions'].bundle(topology(NAME, this.build(changes), Reading.settings));
    return this.client.submitBundle({ ...bundle, update: true, ...mode });
  }

  /** Resolves to the numbers read, once this one is among them. */
  async upTo(n: number) {
    await this.until(() => this.got.ns().includes(n));
    return this.got.ns();
  }

  /** Resolves to the message with which the spout has stopped. */
  stopped() {
    return eventually('the spout to stop', async () => (await this.status()).stuck[0]?.message, 30_000);
  }
}
