import { Refusal } from '../../src/actors/actor-system.js';
import { buildBlueprint } from '../../src/graph/blueprint.js';
import { Client } from '../../src/client/client.js';
import { CommandError } from '../../src/client/errors.js';
import type { Cluster } from '../../src/cluster/cluster.js';
import { sleep } from '../../src/platform/clock.js';
import { TransportError } from '../../src/transport/transport.js';
import type { Dice } from './dice.js';
import type { Fault } from './faults.js';
import type { Book } from './invariants/book.js';
import type { TopologyPlan } from './topology-plan.js';
import type { World } from './world/world.js';

const RETRY_MS = 500;

/** Planned operations. Like faults, they begin at once and end when told. */
export const OPERATIONS: Record<string, (world: World, dice: Dice, operator: Operator) => ReturnType<Fault>> =
  {
    deactivate(world, dice, operator) {
      const { name } = dice.pick(world.scenario.topologies);
      void operator.attempt('deactivate', name, drainOptions(world, dice));
      return { hit: name, end: () => void operator.attempt('activate', name) };
    },

    rebalance(world, dice, operator) {
      const { name, spouts, bolts } = dice.pick(world.scenario.topologies);
      const resized = [...spouts, ...bolts].filter(() => dice.chance(0.4));
      const parallelism = Object.fromEntries(resized.map(({ name, tasks }) => [name, dice.int(1, tasks)]));
      const options = {
        workers: dice.pick([undefined, 1, 2, 3, 4]),
        parallelism,
        ...drainOptions(world, dice),
      };
      void operator.attempt('rebalance', name, options);
      return { hit: `${name} ${JSON.stringify(options)}` };
    },

    update(world, dice, operator) {
      // One that is killed on the way leaves its name to other code.
      const plan = dice.pick(world.scenario.topologies.filter(({ killAt }) => killAt === undefined));
      if (!world.store.recordOf(plan)) return { hit: undefined };
      const broken = dice.chance(0.3);
      const bundle = operator.bundleOf(plan, broken);
      void operator.attempt('updateBundle', { ...bundle, ...drainOptions(world, dice) });
      return { hit: `${plan.name}${broken ? ', to code that cannot start' : ''}` };
    },

    'kill and resume'(world, dice, operator) {
      const plan = dice.pick(world.scenario.topologies.filter(({ killAt }) => killAt === undefined));
      if (!world.store.recordOf(plan)?.checkpoint) return { hit: undefined };
      void operator.attempt('kill', plan.name, drainOptions(world, dice));
      return { hit: plan.name, end: () => operator.resumeIfKilled(plan) };
    },

    'stop a supervisor'(world, dice) {
      const machine = dice.pick(world.machines);
      const { process } = machine;
      machine.leave();
      return {
        hit: process.name,
        end: () => process.onDeath(() => world.clock.after(100, () => machine.boot())),
      };
    },

    'stop Nimbus'(world, dice) {
      const process = dice.pick(world.living('nimbus').slice(world.living('nimbus').length === 2 ? 0 : 2));
      process?.soon(async () => {
        await world.nimbuses.get(process)?.stop();
        process.kill();
        world.bootNimbuses();
      });
      return { hit: process?.name };
    },
  };

/** A drain that is cut short has its work replayed, which a gentle scenario must not do. */
function drainOptions({ scenario }: World, dice: Dice) {
  return scenario.gentle ? {} : { drainLimit: dice.pick([undefined, undefined, '0s', '50ms', '2s']) };
}

/** Gives commands through the client, as a person would. */
export class Operator {
  /** The commands that have yet to return. */
  readonly waiting: string[] = [];
  private readonly client: Promise<Client>;

  constructor(
    private readonly world: World,
    cluster: Promise<Cluster>,
  ) {
    this.client = cluster.then((opened) => new Client(opened));
  }

  /** Resolves to whether it succeeded. Amid faults a command may fail, but only with an error meant for people. */
  async attempt(command: string, ...details): Promise<boolean> {
    const { trace } = this.world;
    const what = `${command} ${details[0].name ?? details[0]}`;
    this.waiting.push(what);
    trace.note('operator', what);
    try {
      const result = await (await this.client)[command](...details);
      trace.note('operator', `${what}: done`);
      if (result !== 0) trace.saw(`${command} done`);
      return true;
    } catch (error) {
      if (![CommandError, Refusal, TransportError].some((kind) => error instanceof kind)) throw error;
      trace.note('operator', `${what}: ${error.message}`);
      return false;
    } finally {
      this.waiting.splice(this.waiting.indexOf(what), 1);
    }
  }

  bundleOf({ id, name, workers }: TopologyPlan, broken = false) {
    const args = { plan: id };
    const { graph } = buildBlueprint(this.world.modules.get(id)(undefined), args);
    return { name, workers, args, graph, bytes: Buffer.from(broken ? `broken ${id}` : id) };
  }

  /** Resolves once it has a record, which may be long before the command returns. */
  async submit(plan: TopologyPlan): Promise<void> {
    const bundle = this.bundleOf(plan);
    let [asking, accepted] = [false, false];
    // A short run may complete, and be killed, between two looks.
    for (; !accepted && !this.world.store.recordOf(plan); await sleep(this.world.clock, RETRY_MS)) {
      if (asking) continue;
      asking = true;
      void this.attempt('submitBundle', bundle).then((ok) => ([asking, accepted] = [false, ok]));
    }
  }

  async kill(plan: TopologyPlan): Promise<void> {
    while (this.world.store.recordOf(plan) && !(await this.attempt('kill', plan.name, { purge: true }))) {
      await sleep(this.world.clock, RETRY_MS);
    }
  }

  resumeIfKilled(plan: TopologyPlan): void {
    if (this.world.store.recordOf(plan)?.outcome?.kind !== 'killed' || this.isAsking('submitBundle', plan))
      return;
    void this.attempt('submitBundle', { ...this.bundleOf(plan), start: 'resume' });
  }

  isAsking(command: string, { name }: TopologyPlan): boolean {
    return this.waiting.includes(`${command} ${name}`);
  }

  /** Skips what has thrown for good since the last time. If it throws again, the ledger will say so again. */
  skipPoison({ plan, poisoned }: Book): void {
    for (const component of new Set(poisoned.values())) void this.attempt('skip', plan.name, component);
    poisoned.clear();
  }
}
