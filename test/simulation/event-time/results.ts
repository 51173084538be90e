import type { DeadLetter } from '../../../src/cluster/stores/dead-letters.js';
import type { TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import { Book } from '../invariants/book.js';
import type { Owner } from '../invariants/lineage.js';
import type { Process } from '../world/process.js';
import type { World } from '../world/world.js';
import { SPAN_MS, type Reading } from './input.js';
import type { StepPlan, TimedPlan } from './plan.js';
import { referenceOf, type Result } from './reference.js';

/** Longer than batching bolts keep a tuple. */
const ON_ITS_WAY_MS = 3000;
/** Long enough for the results that can come to have come. */
const WAIT_MS = 90_000;

/** Checks that in a timed topology nothing is late, and that the results are the reference's, each once and in time. */
export class Results extends Book {
  declare readonly plan: TimedPlan;
  mishaps = 0;
  private readonly reference: Map<string, Result[]>;
  /** The rows that the sink has yet to write, those that are due first. */
  private readonly unwritten: Result[];
  private readonly batches = new Set<string>();
  private inputHasEnded = false;
  /** When each tail of a spout with no `time` was last read, and when a restart met any of them on its way. */
  private readonly tailsReadAt = new Map<Reading, number>();
  private readonly tailsCutOff = new Map<Reading, number>();

  constructor(world: World, plan: TimedPlan) {
    super(world, plan);
    this.reference = referenceOf(plan);
    this.unwritten = this.reference.get('sink').toSorted((a, b) => Number(b.due) - Number(a.due));
  }

  /** A spout may never learn the time of a tail that was cut off. Results that still wait long after that are excused. */
  get missing(): string | undefined {
    if (!this.unwritten[0]?.due) return undefined;
    const { clock, scenario, trace } = this.world;
    const hasWaited = (cutAt: number) => clock.monotonic() > Math.max(cutAt, scenario.calmAt) + WAIT_MS;
    if (![...this.tailsCutOff.values()].some(hasWaited)) return `the result ${textOf(this.unwritten[0])}`;
    trace.saw('tail cut off');
    return undefined;
  }

  read(owner: Owner, tuple: Reading, split: string | undefined): void {
    this.note(owner, `read ${textOf(tuple)}${split ? ` in split ${split}` : ''}`);
    const isUntimed = !this.plan.spouts.find(({ name }) => name === owner.component).time;
    if (!isUntimed || this.plan.ends || tuple.at < SPAN_MS) return;
    this.tailsReadAt.set(tuple, this.world.clock.monotonic());
    this.tailsCutOff.delete(tuple);
  }

  said(owner: Owner, what: string): void {
    this.note(owner, `said ${what}`);
    this.world.trace.saw(`spout said ${what}`);
    if (what === 'end') this.inputHasEnded = true;
  }

  threw(owner: Owner): void {
    this.note(owner, 'threw');
    this.world.trace.saw('throw in event time');
  }

  /** Even a result that a rollback takes back must be right: it was given with all of its tuples, or too soon. */
  gave(owner: Owner, { kind, time, inputs }: StepPlan, tuple: Reading): void {
    const { trace } = this.world;
    this.note(owner, `gave ${textOf(tuple)}`);
    if (!this.reference.get(owner.component).some((result) => isSame(result, tuple)))
      this.violate('right results', `${owner.name} gave ${textOf(tuple)}, which the reference does not`);
    if (this.inputHasEnded) return;
    trace.saw(`${kind} gave a result before the end`);
    for (const { from } of time ? inputs : []) {
      const spout = this.plan.spouts.find(({ name }) => name === from);
      const step = this.plan.bolts.find(({ name }) => name === from);
      const source = spout
        ? `a spout ${spout.time ? 'with' : 'without'} time`
        : step.time
          ? 'a timed bolt'
          : step.kind;
      trace.saw(`time came from ${source}`);
    }
  }

  timerRead(owner: Owner, { lasting, expired }): void {
    this.world.trace.saw('ttl in event time');
    if (!lasting) this.violate('ttl', `a timer of ${owner.name} missed an entry that was alive at its time`);
    if (expired) this.violate('ttl', `a timer of ${owner.name} saw an entry that had expired by its time`);
  }

  /** The sink's database: one transaction, which does nothing for a batch that it has had. */
  write(owner: Owner, { id, tuples }): void {
    const name = JSON.stringify(id);
    if (this.batches.has(name)) return;
    this.batches.add(name);
    for (const row of tuples) {
      const index = this.unwritten.findIndex((result) => isSame(result, row));
      this.note(owner, `wrote ${textOf(row)}`);
      if (index < 0) this.violate('exactly once', `the sink got ${textOf(row)} once too often`);
      else this.unwritten.splice(index, 1);
    }
  }

  /** Nothing reads the stream `late`, so a late tuple ends here. */
  letterStored({ run, component, tuple, reason }: DeadLetter): void {
    if (this.world.store.planOf(run) === this.plan.id)
      this.violate('nothing late', `${component} made a dead letter of ${textOf(tuple)}: ${reason}`);
  }

  recordWritten(_writer: Process, before: TopologyRecord | undefined, record: TopologyRecord): void {
    if (this.world.store.planOf(record.run) !== this.plan.id) return;
    const now = this.world.clock.monotonic();
    for (const [tail, at] of record.generation === before?.generation ? [] : this.tailsReadAt)
      if (now - at < ON_ITS_WAY_MS) this.tailsCutOff.set(tail, now);
    if (record.closing === 'completed' && this.missing)
      this.violate('no tuple lost', `it completed without ${this.missing}`);
  }
}

function isSame(a: Reading, b: Reading): boolean {
  return a.value === b.value && a.at === b.at && a.key === b.key;
}

function textOf({ key, at, value }: Reading): string {
  return `(key ${key}, at ${at}, value ${value})`;
}
