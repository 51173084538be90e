import type { Cluster } from '../cluster/cluster.js';
import { follow, type WaitOptions } from './follow.js';
import { askNimbus } from './nimbus-request.js';

/** Has a record that cannot be read erased, and resolves once no process is left under its name. */
export async function purgeUnreadable(
  cluster: Cluster,
  name: string,
  options: WaitOptions,
): Promise<undefined> {
  const id = cluster.random.id();
  // No run has this id, so a late repeat cannot kill a later topology of that name.
  await askNimbus(cluster, { type: 'kill', id, name, run: id, purge: true }, options.signal);
  await follow(cluster, name, options, async (successor) => {
    const workers = (await cluster.supervisorBeats.all()).flatMap(({ value }) => value.workers);
    return workers.some(({ topology, run }) => topology === name && run !== successor?.run)
      ? undefined
      : true;
  });
}
