import { isDeepStrictEqual } from 'node:util';
import type { TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import type { Trace } from '../trace.js';
import type { Process } from '../world/process.js';
import type { Observer } from '../world/world.js';

/** The store accepts no write from an old generation or an old leader. */
export class Fencing implements Observer {
  /** Who wrote each revision of the lease. An epoch is one of those. */
  private readonly leaseWriters = new Map<number, Process>();
  /** The latest generation in which each worker has given orders. */
  private readonly led = new Map<Process, number>();
  /** The workers that have reported to a coordinator, and so may have tasks open. */
  private readonly working = new Set<Process>();

  constructor(private readonly trace: Trace) {}

  leaseWritten(writer: Process, revision: number): void {
    this.leaseWriters.set(revision, writer);
  }

  told(process: Process, _subject: string, message): void {
    if (message.type === 'report') this.working.add(process);
    else if (message.type === 'order') this.led.set(process, message.generation);
  }

  recordWritten(writer: Process, before: TopologyRecord | undefined, after: TopologyRecord): void {
    const offence = this.offence(writer, before, after);
    if (offence) this.trace.violate('fencing', `${writer.name} ${offence}`);
    if (before && after.epoch > before.epoch) this.trace.saw('leader changed');
    if (before?.run === after.run && isResume(writer, before, after)) this.trace.saw('resumed');
  }

  private offence(writer: Process, before: TopologyRecord | undefined, after: TopologyRecord) {
    if (before && after.epoch < before.epoch)
      return `took the epoch from ${before.epoch} back to ${after.epoch}`;
    const sameRun = before?.run === after.run;
    if (sameRun) {
      const changed = !isDeepStrictEqual(before.workers, after.workers);
      if (after.generation < before.generation) return `took the generation back to ${after.generation}`;
      if (changed && after.generation === before.generation) return 'changed the workers within a generation';
      if (
        before.outcome &&
        !isResume(writer, before, after) &&
        !isDeepStrictEqual(before.outcome, after.outcome)
      )
        return 'changed the outcome';
    }
    if (writer.role === 'nimbus') {
      return (
        this.leaseWriters.get(after.epoch) !== writer && `wrote in epoch ${after.epoch}, which is not its own`
      );
    }
    if (!sameRun) return 'started a run';

    const placeIn = ({ workers }: TopologyRecord) => workers.findIndex(({ token }) => token === writer.token);
    if (placeIn(before) < 0) {
      const joins = placeIn(after) >= 0 && !this.working.has(writer);
      return !joins && `wrote in generation ${before.generation}, which does not list it`;
    }
    if (after.outcome?.kind === 'failed') return false;
    if (isRollback(before, after)) return false;
    if (after.submission === before.fallback?.submission) return void this.trace.saw('update taken back');
    const leads = placeIn(before) === 0 && this.led.get(writer) === before.generation;
    return !leads && `wrote in generation ${before.generation}, which it does not lead`;
  }
}

function isResume(writer: Process, before: TopologyRecord, { outcome, deployment }: TopologyRecord): boolean {
  const isNew = deployment?.action === 'resume' && deployment.request !== before.deployment?.request;
  return writer.role === 'nimbus' && before.outcome?.kind === 'killed' && !outcome && isNew;
}

/** Any listed worker may ask for one. */
function isRollback(before: TopologyRecord, after: TopologyRecord): boolean {
  const { setbacks } = after;
  return (
    setbacks.length > 0 &&
    isDeepStrictEqual(after, { ...before, setbacks, generation: before.generation + 1 })
  );
}
