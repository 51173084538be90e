import type { Cluster } from '../../cluster/cluster.js';
import type { TopologyRecord } from '../../cluster/topology-record.js';
import type { Cancel } from '../../platform/clock.js';
import { coordinatorAddress, ordersAddress, type Mode, type Order, type Report } from './messages.js';
import { Roll } from './roll.js';

export type Instruction = Omit<Order, 'generation' | 'step'>;

/** Sends one generation's orders to its workers, again to any that has missed the latest, and takes their reports. */
export class Orders {
  readonly roll: Roll;
  private readonly run: string;
  private readonly stopListening: Cancel;
  private order: Order;
  private stopped = false;

  constructor(
    private readonly cluster: Cluster,
    { run, generation, workers }: TopologyRecord,
    private readonly reported: (report: Report) => void,
  ) {
    this.run = run;
    this.roll = new Roll(workers.map(({ token }) => token!));
    this.order = { generation, step: 0, mode: 'wait' };
    this.stopListening = cluster.actors.spawn(coordinatorAddress(cluster.addresses, run), (report) =>
      this.hear(report),
    ).stop;
  }

  get mode(): Mode {
    return this.order.mode;
  }

  /** Returns the order's step. */
  issue(instruction: Instruction): number {
    const { generation, step } = this.order;
    this.order = { ...instruction, generation, step: step + 1 };
    for (const token of this.roll.tokens) this.send(token);
    return this.order.step;
  }

  isDone(step: number): boolean {
    return this.roll.all(({ done }) => done === step);
  }

  stop(): void {
    this.stopped = true;
    this.stopListening();
  }

  private send(token: string): void {
    const { actors, addresses } = this.cluster;
    if (!this.stopped) actors.tell(ordersAddress(addresses, this.run, token), this.order);
  }

  private hear(report: Report): void {
    if (report.generation !== this.order.generation || !this.roll.enter(report)) return;
    if (report.heard < this.order.step) this.send(report.token);
    this.reported(report);
  }
}
