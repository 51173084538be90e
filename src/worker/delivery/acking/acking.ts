import type { StoredPosition } from '../../../cluster/stores/topology-record.js';
import type { BoltPort, Delivery, ExecutorPort, SpoutPort, TaskPort } from '../delivery.js';
import { AckedBolt } from './acked-bolt.js';
import { AckedSpout } from './acked-spout.js';
import { Acker } from './acker.js';
import type { AckingScope } from './roots.js';

/** Delivery at least once, by tuple trees; or at most once, without them. Tasks outlast generations. */
export class Acking implements Delivery {
  private readonly tasks = new Map<number, { task: TaskPort; delivery: AckedSpout | AckedBolt }>();

  constructor(private readonly scope: AckingScope) {}

  adopt(): boolean {
    return true;
  }

  forSpout(task: SpoutPort): AckedSpout {
    return this.add(task, new AckedSpout(task, this.scope));
  }

  forBolt(task: BoltPort): AckedBolt {
    return this.add(task, new AckedBolt(task, this.scope));
  }

  forExecutor(executor: ExecutorPort): Acker {
    const own = executor.tasks.map(({ id }) => this.tasks.get(id)!);
    const acker = new Acker(executor, this.scope.context, () => {
      for (const { task } of own) task.meter.timeTrees();
    });
    for (const { delivery } of own) delivery.roots.attach(acker, own.length);
    return acker;
  }

  positions(): StoredPosition[] {
    return [...this.tasks.values()].flatMap(
      ({ delivery }) => (delivery instanceof AckedSpout && delivery.position()) || [],
    );
  }

  progress(): object {
    return {};
  }

  stuck(): [] {
    return [];
  }

  follow(): void {}
  close(): void {}

  private add<Kind extends AckedSpout | AckedBolt>(task: TaskPort, delivery: Kind): Kind {
    this.tasks.set(task.id, { task, delivery });
    task.signal.addEventListener('abort', () => this.tasks.delete(task.id));
    return delivery;
  }
}
