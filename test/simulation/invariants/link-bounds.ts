import type { TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import { decode } from '../../../src/transport/codec.js';
import { HEADER_SIZE, parseLinkMessage } from '../../../src/worker/links/frames.js';
import { LINK_WEIGHT_LIMIT, MAX_WINDOW } from '../../../src/worker/links/links.js';
import type { Process } from '../world/process.js';
import type { Observer, World } from '../world/world.js';

const EXECUTOR_SUBJECT = /\.run\.(\w+)\.executor\.(\d+)$/;

/** No link between two workers carries more than its receiver has granted, as seen on the wire. */
export class LinkBounds implements Observer {
  private readonly links = new Map();
  /** The executors of each run and generation. */
  private readonly executors = new Map();

  constructor(private readonly world: World) {}

  recordWritten(_writer: Process, _before: unknown, { run, generation, workers }: TopologyRecord): void {
    this.executors.set(
      `${run} ${generation}`,
      workers.flatMap(({ executors }) => executors),
    );
  }

  published(_process: Process, subject: string, data: Uint8Array): void {
    const [, run, to] = EXECUTOR_SUBJECT.exec(subject) ?? [];
    if (!run) return;
    const { generation, from, body } = parseLinkMessage(decode(data));
    if (body.type === 'credit' && from > 0) this.granted(this.link(run, generation, Number(to), from), body);
    if (body.type === 'frame') this.sent(this.link(run, generation, from, Number(to)), body);
  }

  private granted(link, { tuplesTaken, weightTaken, window }): void {
    if (window > MAX_WINDOW) this.violate(link, `has a window of ${window}`);
    link.tuplesGranted = Math.max(link.tuplesGranted, tuplesTaken + window);
    link.weightTaken = Math.max(link.weightTaken, weightTaken);
  }

  private sent(link, { sequence, frame }): void {
    if (sequence <= link.sequence) return this.world.trace.saw('frame resent');
    link.sequence = sequence;
    if (frame.kind !== 'tuples') return;
    this.world.trace.saw('frame checked');
    const waiting = link.weight - link.weightTaken;
    if (waiting >= LINK_WEIGHT_LIMIT) this.violate(link, `was sent more with ${waiting} bytes waiting`);
    link.weight += frame.weight;
    link.tuples += frame.headers.length / HEADER_SIZE;
    const overdraft = link.tuples - link.tuplesGranted;
    if (overdraft > link.overdraft()) this.violate(link, `was sent ${overdraft} tuples beyond its credit`);
  }

  private link(run: string, generation: number, from: number, to: number) {
    const name = `from executor ${from} to ${to} in generation ${generation} of run ${run}`;
    if (!this.links.has(name)) {
      this.links.set(name, {
        name,
        // Only a link that carries tuples has one.
        overdraft: () => this.overdraft(run, generation, from, to),
        sequence: 0,
        tuples: 0,
        tuplesGranted: 1,
        weight: 0,
        weightTaken: 0,
      });
    }
    return this.links.get(name);
  }

  /** The most that the calls under way can emit once the credit has run out. */
  private overdraft(run: string, generation: number, from: number, to: number): number {
    const executors = this.executors.get(`${run} ${generation}`);
    const [sender, receiver] = [from, to].map((id) => executors.find(({ tasks }) => tasks[0] === id));
    const { bolts } = this.world.scenario.topologies.find(({ id }) => id === this.world.store.planOf(run));
    const boltOf = ({ component }) => bolts.find(({ name }) => name === component);
    const { concurrency = 1, fanOut = 1 } = boltOf(sender) ?? {};
    const { grouping } = boltOf(receiver).inputs.find((input) => input.from === sender.component);
    const copies = grouping === 'all' ? receiver.tasks.length : 1;
    // A spout's replay can take the last credit while each of its tasks is in a call.
    const replayed = boltOf(sender) ? 0 : copies - 1;
    return sender.tasks.length * concurrency * fanOut * copies + replayed;
  }

  private violate(link, detail: string): void {
    this.world.trace.violate('bounded queues', `the link ${link.name} ${detail}`);
  }
}
