import type { DeadLetter } from '../../../src/cluster/stores/dead-letters.js';
import type { TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import { positionOf } from '../../../src/worker/codec/position.js';
import type { Process } from '../world/process.js';
import { Book } from './book.js';
import type { Owner } from './lineage.js';

/** Checks that a checkpointed topology's state, sink and dead letters reflect each number exactly once. */
export class Audit extends Book {
  mishaps = 0;
  /** A tuple's id is its place here, so a replay gives it the same one. */
  private readonly numbers = this.plan.spouts.flatMap(({ name, tasks, numbers }) =>
    Array.from({ length: tasks * numbers }, (_, at) => ({
      component: name,
      index: at % tasks,
      number: Math.floor(at / tasks),
    })),
  );
  /** Whether each key's tuples keep their order from `count` to the sink. */
  private readonly ordered = this.plan.bolts
    .filter(({ name }) => name === 'after' || name === 'sink')
    .every(({ inputs }) => inputs[0].grouping === 'byFields');
  /** By id, the row or the letter that each tuple has ended as. */
  private readonly fates = new Map<number, string>();
  /** By key, the sequence numbers in rows and letters. */
  private readonly sequences = new Map<number, Set<number>>();
  private readonly lastWritten = new Map<number, number>();
  /** What each batch held when it was first offered. */
  private readonly batches = new Map<string, string>();
  private readonly written = new Set<string>();
  /** Each bolt and tuple that has had a mishap, and so may make a dead letter. */
  private readonly troubled = new Set<string>();
  private readonly ackedIds = new Set<number>();
  private record: TopologyRecord | undefined;

  get missing(): string | undefined {
    const id = this.numbers.findIndex((_, id) => !this.fates.has(id));
    if (id >= 0) return `#${id}`;
    for (const [key, sequences] of this.sequences) {
      if (Math.max(...sequences) > sequences.size) return `a step in the sequence of key ${key}`;
    }
    return undefined;
  }

  read(owner: Owner, number: number): { id: number } {
    const id = this.idOf(owner, number);
    this.note(owner, `emitted number ${number} as #${id}`);
    return { id };
  }

  acked(owner: Owner, number: number): void {
    const id = this.idOf(owner, number);
    this.world.trace.saw('ack after a checkpoint');
    if (!this.isCheckpointed(id)) this.violate('no early ack', `#${id} was acked before its checkpoint`);
    if (this.ackedIds.has(id)) this.violate('exactly once', `#${id} was acked twice`);
    this.ackedIds.add(id);
  }

  befell(owner: Owner, id: number, mishap: string): void {
    this.note(owner, `had a ${mishap} with #${id}`);
    this.world.trace.saw(`checkpointed ${mishap}`);
    this.troubled.add(`${owner.component} ${id}`);
  }

  /** `seen` has the key of each tuple that was counted before this one. */
  counted(owner: Owner, { id, key, sequence }, seen: Map<number, number>): void {
    const before = [...seen.values()].filter((other) => other === key).length;
    this.note(owner, `counted #${id} as ${sequence} of key ${key}`);
    if (seen.has(id)) this.violate('exactly once', `${owner.name} has #${id} in its state already`);
    if (sequence !== before + 1)
      this.violate('exactly once', `key ${key} went from ${before} to ${sequence} in ${owner.name}`);
  }

  aged(owner: Owner, isYoung: boolean, isThere: boolean): void {
    this.world.trace.saw(isThere ? 'entry within its ttl' : 'entry expired');
    if (isYoung !== isThere)
      this.violate('ttl', `${owner.name} ${isThere ? 'has an entry past' : 'lost an entry within'} its ttl`);
  }

  offered(owner: Owner, { id, tuples }): void {
    const [name, contents] = [JSON.stringify(id), JSON.stringify(tuples)];
    this.note(owner, `was offered [${tuples.map(({ id }) => id)}] of checkpoint ${id.checkpoint}`);
    if (id.checkpoint > this.record.checkpoint.stamp[0] || !tuples.every(({ id }) => this.isCheckpointed(id)))
      this.violate('exactly once', `batch ${name} was offered before its checkpoint`);
    if ((this.batches.get(name) ?? contents) !== contents)
      this.violate('exactly once', `batch ${name} was offered again with other tuples`);
    this.batches.set(name, contents);
    this.world.tell('phaseReached', 'before a sink writes', owner.process);
  }

  /** The sink's database: one transaction, which does nothing for a batch that it has had. */
  write(owner: Owner, batch, rows): void {
    const name = JSON.stringify(batch);
    if (this.written.has(name)) return this.world.trace.saw('batch deduplicated');
    this.written.add(name);
    this.note(owner, `wrote checkpoint ${batch.checkpoint}`);
    for (const row of rows) {
      const { key, sequence } = row;
      this.settle(row, `a row of ${name}`);
      if (this.ordered && sequence < this.lastWritten.get(key))
        this.violate('exactly once', `key ${key} went back to ${sequence} in the sink`);
      this.lastWritten.set(key, sequence);
    }
    this.world.tell('phaseReached', 'after a sink writes', owner.process);
  }

  letterStored({ run, id, component, tuple }: DeadLetter): void {
    if (run !== this.record?.run || this.fates.get(tuple.id) === `letter ${id}`) return;
    this.world.trace.note('store', `has a dead letter for #${tuple.id} from ${component}`);
    this.world.trace.saw('checkpointed dead letter');
    if (!this.troubled.has(`${component} ${tuple.id}`))
      this.violate('no tuple lost', `${component} made a dead letter of #${tuple.id} for no reason`);
    this.settle(tuple, `letter ${id}`);
  }

  recordWritten(_writer: Process, _before: unknown, record: TopologyRecord): void {
    if (this.world.store.planOf(record.run) !== this.plan.id) return;
    if (record.checkpoint?.stamp[0] < this.record?.checkpoint?.stamp[0])
      this.violate('fencing', 'the checkpoint went back');
    this.record = record;
    if (record.closing === 'completed' && this.missing)
      this.violate('no tuple lost', `it completed without ${this.missing}`);
  }

  private settle({ id, key, sequence }, fate: string): void {
    if (this.fates.has(id)) this.violate('exactly once', `#${id} is both ${this.fates.get(id)} and ${fate}`);
    this.fates.set(id, fate);
    if (!sequence) return;
    const sequences = this.sequences.get(key) ?? new Set();
    if (sequences.has(sequence)) this.violate('exactly once', `key ${key} reached ${sequence} twice`);
    this.sequences.set(key, sequences.add(sequence));
  }

  private idOf({ component, index }: Owner, number: number): number {
    return this.numbers.findIndex(
      (other) => other.number === number && other.index === index && other.component === component,
    );
  }

  private isCheckpointed(id: number): boolean {
    const { component, index, number } = this.numbers[id];
    const stored = this.record.positions.find(
      (other) => other.component === component && other.index === index,
    );
    return positionOf(stored) > number;
  }
}
