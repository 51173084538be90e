import type { Cluster } from '../../cluster/cluster.js';
import type { Launch } from '../../cluster/messages/launch.js';
import {
  assignmentOf,
  CLOSE_LIMIT_MS,
  sameSlot,
  type TopologyRecord,
} from '../../cluster/stores/topology-record.js';
import { finishesWithin } from '../../platform/clock.js';
import type { ExecutorHost } from '../host/executor-host.js';
import { workerAddress, type CheckpointOrder, type Order, type Report } from '../model/messages.js';

/** A call that has been failing for less time than this may yet pass, and spare an update its replay. */
const STUCK_MS = 2000;

/** A worker's side of coordination: it has its host follow the record and the orders, and reports back. */
export class Follower {
  private record: TopologyRecord | undefined;
  private following = 0;
  private lastReport = { sequence: 0, text: '' };
  private closed: Report['closed'];

  constructor(
    private readonly cluster: Cluster,
    private readonly launch: Launch,
    private readonly host: ExecutorHost,
    private readonly worker: { progressed(): void; readRecord(): void },
  ) {}

  onRecord(record: TopologyRecord): void {
    const before = this.record;
    this.record = record;
    if (record.generation !== before?.generation) {
      this.following = 0;
      if (!record.closing)
        this.host.handle({ type: 'adopt', record, executors: assignmentOf(record, this.launch)!.executors });
    }
    if (record.closing && !before?.closing) void this.closeForGood();
    this.report();
  }

  onOrder(order: Order | CheckpointOrder): void {
    const { generation = -1, move } = this.record ?? {};
    if (order.type === 'checkpoint')
      return order.generation === generation ? this.host.handle(order) : undefined;
    if (order.generation < generation || (order.generation === generation && order.step <= this.following))
      return;
    // The order is sent again until a report shows that it is being followed.
    if (order.generation > generation || (order.mode === 'release' && order.move !== move?.id))
      return this.worker.readRecord();
    this.following = order.step;
    const next = move?.update ? undefined : move?.workers.find((worker) => sameSlot(worker, this.launch));
    this.host.handle({ type: 'follow', order, executors: next?.executors ?? [] });
    this.report();
  }

  report(evenIfUnchanged = false): void {
    const { record, host, following, closed } = this;
    const { actors, addresses, clock } = this.cluster;
    const coordinator = record?.workers[0]?.token;
    if (!coordinator) return;
    const failing = record.move?.update ? host.stats().stuck : [];
    const stuck = failing.some(({ since }) => clock.now() - since >= STUCK_MS);
    const state = { ...host.progress(), generation: record.generation, following, stuck, closed };
    const text = JSON.stringify(state);
    if (text === this.lastReport.text && !evenIfUnchanged) return;
    const sequence = this.lastReport.sequence + 1;
    this.lastReport = { text, sequence };
    const report: Report = {
      ...state,
      type: 'report',
      token: this.launch.token,
      sequence,
      positions: host.positions(),
    };
    actors.tell(workerAddress(addresses, coordinator), report);
  }

  private async closeForGood(): Promise<void> {
    const closing = this.host.close();
    const message = `its tasks and resources did not close within ${CLOSE_LIMIT_MS / 1000} s: do long work in finish`;
    const inTime = await finishesWithin(this.cluster.clock, CLOSE_LIMIT_MS, closing);
    this.closed = { error: inTime ? await closing : { message } };
    this.worker.progressed();
  }
}
