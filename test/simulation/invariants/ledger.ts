import type { DeadLetter } from '../../../src/cluster/stores/dead-letters.js';
import type { TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import { positionOf } from '../../../src/worker/codec/position.js';
import type { BoltPlan, TopologyPlan } from '../topology-plan.js';
import type { Process } from '../world/process.js';
import type { World } from '../world/world.js';
import { Book } from './book.js';
import { DeliveryOrder } from './delivery-order.js';
import { isDone, noteFail, type Execution, type Owner, type Tuple } from './lineage.js';
import type { Steadiness } from './steadiness.js';

/** The most that a spout's executor may have pending, give or take a tuple. */
const PENDING_BYTES = 32 * 1024 * 1024;

/** Follows one topology's tuples as its own code sees them, and checks that none is taken for done too soon. */
export class Ledger extends Book {
  fails = 0;
  private readonly tuples: Tuple[] = [];
  /** For each spout task, each number's emits. */
  private readonly reads = new Map<string, Tuple[][]>();
  /** The numbers that a spout task has emitted, and not heard back about. */
  private readonly pending = new Map<Owner, Map<number, Tuple>>();
  private readonly order: DeliveryOrder;

  constructor(
    world: World,
    plan: TopologyPlan,
    private readonly steadiness: Steadiness,
  ) {
    super(world, plan);
    this.order = new DeliveryOrder(world.trace, plan);
    for (const { name, tasks, numbers } of plan.spouts) {
      for (let index = 0; index < tasks; index++) {
        this.reads.set(
          `${name}[${index}]`,
          Array.from({ length: numbers }, () => []),
        );
      }
    }
  }

  get missing(): string | undefined {
    for (const [task, numbers] of this.reads) {
      const number = numbers.findIndex((emits) => !emits.some(isDone));
      if (number >= 0) return `number ${number} of ${task}`;
    }
    return undefined;
  }

  override opened(task, process: Process): Owner {
    const owner = super.opened(task, process);
    this.pending.set(owner, new Map());
    return owner;
  }

  read(owner: Owner, number: number): Tuple {
    const tuple = Object.assign(this.emitted(owner, []), { number });
    this.reads.get(owner.name)[number].push(tuple);
    this.note(owner, `emitted number ${number} as #${tuple.id}`);
    const { hooks, padding } = this.plan.spouts.find(({ name }) => name === owner.component);
    if (hooks === 'none') return tuple;
    const bytes = this.pending.get(owner).set(number, tuple).size * padding;
    if (bytes > 0.9 * PENDING_BYTES) this.world.trace.saw('spout near its bound');
    if (bytes > PENDING_BYTES + padding)
      this.violate('bounded queues', `${owner.name} has ${bytes} bytes pending`);
    return tuple;
  }

  derive(owner: Owner, executions: readonly Execution[]): Tuple {
    const tuple = this.emitted(
      owner,
      executions.map(({ tuple }) => tuple),
    );
    for (const { children } of executions) children.push(tuple);
    if (executions.length > 1) this.world.trace.saw('several anchors');
    this.note(owner, `emitted #${tuple.id} from [${tuple.parents.map(({ id }) => id)}]`);
    return tuple;
  }

  discarded(owner: Owner): Tuple {
    return Object.assign(this.emitted(owner, []), { discarded: true });
  }

  began(owner: Owner, id: number, key: number): Execution {
    const tuple = this.tuples[id];
    const reader = tuple.readers.includes(owner.name) ? owner.name : owner.component;
    const execution = { tuple, owner, reader, children: [] };
    this.note(owner, `began #${id}`);
    if (tuple.discarded) this.violate('no repeat', `${owner.name} got #${id} from a call that threw`);
    this.order.check(execution, key, this.generationOf(tuple.sender.process));
    tuple.executions.push(execution);
    if (tuple.parents.length === 0) {
      const emits = tuple.number === undefined ? [tuple] : this.reads.get(tuple.sender.name)[tuple.number];
      this.steadiness.checkRepeats(emits, execution);
    }
    return execution;
  }

  processed(execution: Execution): void {
    this.end(execution, 'processed');
  }

  threw(execution: Execution, forGood: boolean): void {
    this.end(execution, 'threw');
    this.steadiness.threw(execution);
    if (forGood) this.poisoned.set(execution.tuple, execution.owner.component);
  }

  rejected(execution: Execution): void {
    this.end(execution, 'rejected');
  }

  failed(execution: Execution): void {
    this.end(execution, 'failed');
    this.fails++;
    this.steadiness.failed(execution.tuple);
    const isLimited = ({ component }) => this.boltOf(component)?.attempts !== undefined;
    noteFail(execution.tuple, isLimited(execution.owner), isLimited);
  }

  acked(owner: Owner, number: number): void {
    const tuple = this.answered(owner, number, 'ack');
    if (tuple && !isDone(tuple))
      this.violate('no early ack', `${owner.name} had #${tuple.id} acked unfinished`);
  }

  handedBack(owner: Owner, number: number): void {
    this.answered(owner, number, 'fail');
  }

  finished(owner: Owner): void {
    this.note(owner, 'finished');
    this.world.trace.saw('finish');
    if (this.missing) this.violate('no tuple lost', `${owner.name} finished without ${this.missing}`);
  }

  recordWritten(_writer: Process, before: TopologyRecord | undefined, record: TopologyRecord): void {
    if (this.world.store.planOf(record.run) !== this.plan.id) return;
    for (const stored of record.positions) {
      const name = `${stored.component}[${stored.index}]`;
      const numbers = this.reads.get(name);
      const position = stored.ended ? numbers.length : positionOf(stored);
      const undone = numbers.slice(0, position).findIndex((emits) => !emits.some(isDone));
      if (position > 0) this.world.trace.saw('position stored');
      if (undone >= 0)
        this.violate('no early ack', `${name} has ${position} stored, with number ${undone} unfinished`);
      const earlier =
        before?.run === record.run &&
        before.positions.find(({ component, index }) => `${component}[${index}]` === name);
      if (earlier && positionOf(earlier) > position)
        this.violate('fencing', `the position of ${name} went back`);
    }
    if (record.closing === 'completed' && this.missing)
      this.violate('no tuple lost', `it completed without ${this.missing}`);
  }

  letterStored({ run, component, taskIndex, tuple: { id } }: DeadLetter): void {
    if (this.world.store.planOf(run) !== this.plan.id) return;
    const tuple = this.tuples[id];
    const task = `${component}[${taskIndex}]`;
    // A tuple that is failed is given up on only at a limit of attempts, or by the `skip` that poison brings.
    const { attempts, mishaps } = this.boltOf(component);
    const causes = ['threw', 'rejected', ...(attempts || mishaps.includes('poison') ? ['failed'] : [])];
    // When a bolt fails a tuple that has several anchors, it is the anchors that are shown, and so can be skipped.
    const anchorsFailed = ({ children }) =>
      children.some(({ parents, fails }) => parents.length > 1 && fails > 0);
    const cause = tuple.executions.find(
      (call) =>
        call.owner.name === task &&
        (causes.includes(call.outcome) || (mishaps.includes('poison') && anchorsFailed(call))),
    );
    this.world.trace.note('store', `has a dead letter for #${id} from ${task}`);
    this.world.trace.saw('dead letter');
    if (!cause) return this.violate('no tuple lost', `${task} made a dead letter of #${id} for no reason`);
    tuple.buriedBy.add(cause.reader);
  }

  private boltOf(component: string): BoltPlan {
    return this.plan.bolts.find(({ name }) => name === component);
  }

  private emitted(sender: Owner, parents: Tuple[]): Tuple {
    const readers = this.plan.bolts.flatMap(({ name, tasks, inputs }) => {
      const input = inputs.find(({ from }) => from === sender.component);
      if (input?.grouping === 'all') return Array.from({ length: tasks }, (_, index) => `${name}[${index}]`);
      return input ? [name] : [];
    });
    const [id, generation] = [this.tuples.length, this.generationOf(sender.process)];
    const tuple = {
      id,
      sender,
      readers,
      parents,
      generation,
      executions: [],
      buriedBy: new Set(),
      fails: 0,
      countedFails: 0,
    };
    this.tuples.push(tuple);
    return tuple;
  }

  /** The generation that the process works in, if the store can vouch for it. */
  private generationOf({ main: { token } }: Process): number | undefined {
    const { generation, reached, workers = [] } = this.world.store.recordOf(this.plan) ?? {};
    const listed = workers.some((worker) => worker.token === token);
    return listed && reached?.generation === generation ? generation : undefined;
  }

  private answered(owner: Owner, number: number, hook: string): Tuple | undefined {
    const tuple = this.pending.get(owner).get(number);
    this.pending.get(owner).delete(number);
    this.note(owner, `heard ${hook} for number ${number}`);
    this.world.trace.saw(`spout ${hook}`);
    if (!tuple)
      this.violate('no early ack', `${owner.name} heard ${hook} for ${number}, which was not pending`);
    return tuple;
  }

  private end(execution: Execution, outcome: Execution['outcome']): void {
    execution.outcome = outcome;
    this.note(execution.owner, `${outcome} #${execution.tuple.id}`);
    this.world.trace.saw(`tuple ${outcome}`);
  }
}
