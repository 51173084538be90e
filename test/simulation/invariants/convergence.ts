import type { Cluster } from '../../../src/cluster/cluster.js';
import { statusOf } from '../../../src/cluster/phase.js';
import { positionOf } from '../../../src/worker/codec/position.js';
import { describe } from '../world/store.js';
import type { World } from '../world/world.js';
import type { Book } from './book.js';

/** What a topology has yet to do, once the faults are over; undefined when it is where it should be. */
export function unsettled(world: World, ledger: Book, mayLoseLocals: boolean): string | undefined {
  const { plan } = ledger;
  const record = world.store.lastRecordOf(plan);
  // A kill that finds it completed erases it, and leaves nothing to resume.
  const completed = record.outcome?.kind === 'completed';
  if (!world.store.recordOf(plan) && !completed) return 'it has no record';
  const status = statusOf(record);
  const owners = ledger.owners.filter(({ open, process }) => open && process.alive);
  const lostLocals = mayLoseLocals && record.outcome?.error?.message.includes('gathered for finish');
  if (lostLocals || completed) return owners[0] && `${owners[0].name} is still open`;
  if (status !== 'active') return describe(record);
  if (ledger.missing) return `${ledger.missing} has not arrived`;
  if (plan.ends) return 'it has not completed';

  for (const { pid, executors } of record.workers) {
    for (const { component, tasks } of executors) {
      const { numbers } = plan.spouts.find(({ name }) => name === component) ?? {};
      for (const task of tasks) {
        const pids = owners.filter((owner) => owner.task === task).map(({ process }) => process.main.pid);
        if (pids.length !== 1 || pids[0] !== pid)
          return `task ${task} is open in [${pids}], and assigned to ${pid}`;
        const { index } = owners.find((owner) => owner.task === task);
        const position = positionOf(
          record.positions.find((stored) => stored.component === component && stored.index === index),
        );
        if (position !== numbers) return `task ${task} has position ${position} stored`;
      }
    }
  }
  const assigned = record.workers.flatMap(({ executors }) => executors.flatMap(({ tasks }) => tasks)).length;
  const planned = [...plan.spouts, ...plan.bolts].reduce((sum, { tasks }) => sum + tasks, 0);
  return assigned === planned ? undefined : `${assigned} of its ${planned} tasks are assigned`;
}

/** What is still there after every topology has been killed. */
export async function leftovers({ topologies, submissions, bundles, errors }: Cluster): Promise<string[]> {
  const records = await Promise.all((await topologies.names()).map((name) => topologies.get(name)));
  const found = {
    record: records.flatMap((entry) => entry?.value.name ?? []),
    submission: await submissions.ids(),
    bundle: await bundles.names(),
    'error log': await errors.ids(),
  };
  return Object.entries(found).flatMap(([kind, ids]) => ids.map((id) => `${kind} ${id}`));
}
