import { mkdtempSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ORDERS_FILE, type Orders, type Sample, type Totals } from './protocol.js';
import { countAt, sum } from './statistics.js';
import { until } from './until.js';

export interface MeterLog {
  readonly pid: number;
  readonly samples: readonly Sample[];
}

/** The benchmark's end of the meters in one running topology. */
export class Probe {
  readonly folder: string;
  private orders: Orders = { rate: 0, from: -1, to: -1, stop: false, report: false };

  constructor(scratch: string, rate = 0) {
    this.folder = mkdtempSync(join(scratch, 'meters-'));
    this.order({ rate });
  }

  order(change: Partial<Orders>): void {
    this.orders = { ...this.orders, ...change };
    const path = join(this.folder, ORDERS_FILE);
    writeFileSync(`${path}.partial`, JSON.stringify(this.orders));
    renameSync(`${path}.partial`, path);
  }

  /** One for each thread that runs the component, or has. */
  meters(component: string): MeterLog[] {
    return this.files(component, 'samples').map((name) => {
      const lines = readFileSync(join(this.folder, name), 'utf8').split('\n').slice(0, -1);
      return { pid: Number(name.split('.')[1]), samples: lines.map((line) => JSON.parse(line) as Sample) };
    });
  }

  pids(component: string): number[] {
    return [...new Set(this.meters(component).map(({ pid }) => pid))];
  }

  /** Resolves to the time at which the component had its first tuple. */
  async firstTuple(component: string): Promise<number> {
    await until(`the first tuple at "${component}"`, () => this.count(component) > 0);
    return Math.min(...this.latest(component).map(({ first }) => first || Infinity));
  }

  /** Tuples a second. */
  async rate(component: string, from: number, to: number): Promise<number> {
    await until(`samples from "${component}"`, () => this.latest(component).every(({ at }) => at >= to));
    const counts = this.meters(component).map(({ samples }) => countAt(samples, to) - countAt(samples, from));
    return (sum(counts) * 1000) / (to - from);
  }

  /** Resolves to the number of tuples that the spout has emitted, not counting replays. */
  async stopSpout(spout: string): Promise<number> {
    this.order({ stop: true });
    await until(`"${spout}" to stop`, () => this.latest(spout).every(({ stopped }) => stopped));
    return this.count(spout);
  }

  /** Waits for exactly this many tuples, and resolves to what each of the component's tasks made of them. */
  async totals(component: string, expected: number): Promise<Totals[]> {
    await until(`${expected} tuples at "${component}"`, () => this.count(component) >= expected);
    const totals = await this.report(component);
    const count = this.count(component);
    if (count !== expected) throw new Error(`"${component}" had ${count} tuples, and not ${expected}`);
    return totals;
  }

  /** What each of the component's tasks has seen so far. Each meter answers only once. */
  async report(component: string): Promise<Totals[]> {
    this.order({ report: true });
    const meters = this.files(component, 'samples').length;
    await until(`the totals of "${component}"`, () => this.files(component, 'totals').length === meters);
    return this.files(component, 'totals').flatMap(
      (name) => JSON.parse(readFileSync(join(this.folder, name), 'utf8')) as Totals[],
    );
  }

  count(component: string): number {
    return sum(this.latest(component).map(({ count }) => count));
  }

  private latest(component: string): Sample[] {
    return this.meters(component).flatMap(({ samples }) => samples.slice(-1));
  }

  private files(component: string, kind: string): string[] {
    return readdirSync(this.folder).filter((name) => name.startsWith(`${component}.`) && name.endsWith(kind));
  }
}
