import type { TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import type { Process } from '../world/process.js';
import type { Observer, World } from '../world/world.js';

/** No record puts an executor on a host that lacks its tags, or more on a host than that has CPU for. */
export class Placement implements Observer {
  constructor(private readonly world: World) {}

  recordWritten(writer: Process, _before: unknown, record: TopologyRecord): void {
    const { machines, scenario, store, trace } = this.world;
    const { spouts, bolts } = scenario.topologies.find(({ id }) => id === store.planOf(record.run));
    const needsOf = ({ component }) =>
      [...spouts, ...bolts].find(({ name }) => name === component).needs ?? [];
    if (record.fallback && record.workers.length === 0) trace.saw('no host left during an update');
    for (const { name, plan } of machines) {
      const workers = record.workers.filter(({ supervisor }) => supervisor === name);
      const needs = workers.flatMap(({ executors }) => executors).flatMap(needsOf);
      const cpu = needs.reduce((sum, { cpu }) => sum + cpu, 0);
      const tags = needs.flatMap(({ tags }) => tags);
      if (cpu > plan.offer.cpu) trace.violate('needs met', `${writer.name} put ${cpu} CPU on ${name}`);
      if (tags.some((tag) => !plan.offer.tags.includes(tag)))
        trace.violate('needs met', `${writer.name} put an executor on ${name}, which lacks its tag`);
      if (cpu === plan.offer.cpu) trace.saw('host filled by needs');
      if (tags.length > 0) trace.saw('executor placed by tag');
    }
  }
}
