import type { Cluster } from '../../cluster/cluster.js';
import type { Launch } from '../../cluster/launch.js';
import { CLOSE_LIMIT_MS, sameSlot, type TopologyRecord } from '../../cluster/topology-record.js';
import { every, finishesWithin, type Cancel } from '../../platform/clock.js';
import { barriersAddress } from '../checkpoints/messages.js';
import type { Crew } from '../crew/crew.js';
import { placeOf } from '../membership.js';
import { coordinatorAddress, ordersAddress, type Order, type Report } from './messages.js';

const REPORT_MS = 500;
/** A call that has been failing for less time than this may yet pass, and spare an update its replay. */
const STUCK_MS = 2000;

/** A worker's side of coordination: it has its crew follow the record and the orders, and reports back. */
export class Follower {
  private readonly cancels: Cancel[];
  private record: TopologyRecord | undefined;
  private heard = 0;
  private lastReport = { sequence: 0, standing: '' };
  private closed: Report['closed'];

  constructor(
    private readonly cluster: Cluster,
    private readonly launch: Launch,
    private readonly crew: Crew,
    /** Asks for the record to be read again. */
    private readonly behind: () => void,
  ) {
    const { actors, addresses, clock } = cluster;
    this.cancels = [
      actors.spawn(ordersAddress(addresses, launch.run, launch.token), (order) => this.obey(order)).stop,
      actors.spawn(barriersAddress(addresses, launch.run, launch.token), (order) => {
        if (order.generation === this.record?.generation) crew.hearBarriers(order);
      }).stop,
      every(clock, REPORT_MS, () => this.report(true)),
    ];
  }

  follow(record: TopologyRecord): void {
    const before = this.record;
    this.record = record;
    if (record.generation !== before?.generation) {
      this.heard = 0;
      if (!record.closing) this.crew.adopt(record, placeOf(record, this.launch)!.executors);
    }
    if (record.closing && !before?.closing) void this.closeForGood();
    this.report();
  }

  report(evenIfUnchanged = false): void {
    const { record, launch, heard, closed } = this;
    if (!record) return;
    const failing = record.move?.update ? this.crew.vitals().stuck : [];
    const stuck = failing.some(({ since }) => this.cluster.clock.now() - since >= STUCK_MS);
    const news = { ...this.crew.standing(), generation: record.generation, heard, stuck, closed };
    const standing = JSON.stringify(news);
    if (standing === this.lastReport.standing && !evenIfUnchanged) return;
    const sequence = this.lastReport.sequence + 1;
    this.lastReport = { standing, sequence };
    const report = { ...news, token: launch.token, sequence, positions: this.crew.positions() };
    this.cluster.actors.tell(coordinatorAddress(this.cluster.addresses, launch.run), report);
  }

  stop(): void {
    this.record = undefined;
    for (const cancel of this.cancels.splice(0)) cancel();
  }

  private async closeForGood(): Promise<void> {
    const closing = this.crew.close();
    const message = `its tasks and resources did not close within ${CLOSE_LIMIT_MS / 1000} s: do long work in finish`;
    const inTime = await finishesWithin(this.cluster.clock, CLOSE_LIMIT_MS, closing);
    this.closed = { error: inTime ? await closing : { message } };
    this.report();
  }

  private obey(order: Order): void {
    const { generation = -1, move } = this.record ?? {};
    if (order.generation < generation || (order.generation === generation && order.step <= this.heard))
      return;
    // The order is sent again until a report shows that it was heard.
    if (order.generation > generation || (order.mode === 'release' && order.move !== move?.id))
      return this.behind();
    this.heard = order.step;
    const next = move?.update ? undefined : move?.workers.find((worker) => sameSlot(worker, this.launch));
    this.crew.follow(order, next?.executors ?? []);
    this.report();
  }
}
