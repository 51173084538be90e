// How a topology and the benchmark talk: through files in one folder. Meter.java is its twin.
import { closeSync, openSync, readFileSync, renameSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { threadId } from 'node:worker_threads';
import { resource, type Resource } from 'natstorm';
import { now, ORDERS_FILE, SAMPLE_MS, type Orders, type Sample, type Totals } from '../measure/protocol.js';

/** Counts for one component in one thread. A tuple costs it an increment; a timer does the rest. */
export class Meter {
  orders: Orders;
  count = 0;
  newest = 0;
  stopped = false;
  /** Asked once, when all has been processed. */
  readonly sources: (() => Totals)[] = [];
  private first = 0;
  private reported = false;
  private readonly path: string;
  private readonly log: number;
  private readonly timer = setInterval(() => this.sample(), SAMPLE_MS);

  constructor(
    private readonly folder: string,
    component: string,
  ) {
    this.path = join(folder, `${component}.${process.pid}.${threadId}`);
    this.log = openSync(`${this.path}.samples`, 'a');
    this.orders = this.readOrders();
  }

  tick(): void {
    if (this.count++ === 0) this.first = now();
  }

  close(): void {
    clearInterval(this.timer);
    closeSync(this.log);
  }

  private sample(): void {
    const { count, first, newest, stopped } = this;
    writeSync(this.log, `${JSON.stringify({ at: now(), count, first, newest, stopped } satisfies Sample)}\n`);
    this.orders = this.readOrders();
    if (!this.orders.report || this.reported) return;
    this.reported = true;
    writeFileSync(`${this.path}.partial`, JSON.stringify(this.sources.map((source) => source())));
    renameSync(`${this.path}.partial`, `${this.path}.totals`);
  }

  private readOrders(): Orders {
    return JSON.parse(readFileSync(join(this.folder, ORDERS_FILE), 'utf8')) as Orders;
  }
}

export function meterOf(component: string, folder: string): Resource<Meter> {
  return resource(`${component}-meter`, {
    open: () => new Meter(folder, component),
    close: (meter) => meter.close(),
  });
}
