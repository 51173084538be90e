import { sameSlot, slotName, type TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import type { WorkerSpec } from '../../../src/supervisor/host.js';
import type { Process } from '../world/process.js';
import type { Observer, World } from '../world/world.js';
import { isDone, type Execution, type Tuple } from './lineage.js';

/** An update does not wait for a call that has been failing for this long. */
const STUCK_MS = 2000;

/** Under gentle faults no tuple is repeated and no worker restarted. Under any, nothing logs an error. */
export class Steadiness implements Observer {
  expected: boolean;
  private readonly records = new Map<string, TopologyRecord>();
  private readonly throws = new Map<Execution, number>();
  private readonly failedRoots = new Set<Tuple>();

  constructor(private readonly world: World) {
    this.expected = world.scenario.gentle;
  }

  logged(process: Process, level: string, message: string): void {
    const { trace, scenario } = this.world;
    trace.note(process.name, `${level}: ${message}`);
    if (level === 'error' || message.includes('malformed'))
      trace.violate('no errors', `${process.name}: ${message}`);
    if (/mailbox .* is full/.test(message)) trace.violate('bounded queues', `${process.name}: ${message}`);
    // A supervisor that is told to stop does not wait for a Nimbus that is gone or out of reach.
    const cutOff = scenario.events.some(({ kind }) => kind === 'outage' || kind === 'crash Nimbus');
    if (cutOff && message.startsWith('no Nimbus can be reached')) this.expected = false;
  }

  threw(execution: Execution): void {
    this.throws.set(execution, this.world.clock.now());
  }

  failed(tuple: Tuple): void {
    if (tuple.parents.length === 0) this.failedRoots.add(tuple);
    for (const parent of tuple.parents) this.failed(parent);
  }

  /** `emits` are all those of one root. Each explicit fail earns it one more delivery. */
  checkRepeats(emits: readonly Tuple[], { reader, tuple }: Execution): void {
    if (!this.expected) return;
    const deliveries = emits
      .flatMap(({ executions }) => executions)
      .filter((execution) => execution.reader === reader && execution.outcome !== 'threw');
    if (deliveries.length > emits.reduce((sum, { fails }) => sum + fails, 1))
      this.world.trace.violate(
        'no needless repeat',
        `${reader} got #${tuple.id} of ${tuple.sender.name} again`,
      );
  }

  recordWritten(writer: Process, before: TopologyRecord | undefined, record: TopologyRecord): void {
    this.records.set(record.run, record);
    if (before?.move?.update && this.anyStuck()) this.expected = false;
    // A tree that has been failed counts as stuck until it is done.
    if (record.move?.update && ![...this.failedRoots].every((root) => isDone(root))) this.expected = false;
    // Other code needs other processes.
    if (before?.submission !== record.submission) return;
    for (const worker of before.workers) {
      const successor = record.workers.find((other) => sameSlot(other, worker));
      if (!worker.token || !successor || successor.token === worker.token) continue;
      this.world.trace.saw('worker replaced');
      this.restarted(`${writer.name} unlisted the worker in ${slotName(worker)}`);
    }
  }

  workerEnded(process: Process, { run, token }: WorkerSpec): void {
    this.world.trace.note(process.name, 'ended');
    const { outcome, workers } = this.records.get(run);
    if (!outcome && workers.some((worker) => worker.token === token))
      this.restarted(`${process.name} ended while listed`);
  }

  private anyStuck(): boolean {
    return [...this.throws].some(
      ([{ tuple, reader }, at]) =>
        this.world.clock.now() - at >= STUCK_MS &&
        tuple.executions.every((call) => call.reader !== reader || call.outcome === 'threw'),
    );
  }

  private restarted(detail: string): void {
    if (this.expected) this.world.trace.violate('no needless restart', detail);
  }
}
