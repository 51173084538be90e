import { backoff } from '../actors/backoff.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Stuck } from '../cluster/heartbeats.js';
import type { Launch } from '../cluster/launch.js';
import { FORMAT } from '../cluster/schema.js';
import { sleep } from '../platform/clock.js';
import { messageOf } from '../platform/errors.js';
import { hasFault } from '../transport/transport.js';
import type { Letter, Surroundings } from './executor/surroundings.js';

/** Stores dead letters, trying for as long as it takes. Their tasks hold the input back meanwhile. */
export class DeadLetterOutbox {
  private readonly failing = new Map<string, Stuck>();
  private sequence = 0;
  private closed = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly launch: Launch,
    private readonly report: Surroundings['report'],
  ) {}

  /** One for each component. */
  stuck(): Stuck[] {
    return [...new Map([...this.failing.values()].map((stuck) => [stuck.component, stuck])).values()];
  }

  async bury(letter: Letter): Promise<void> {
    const { clock, random, deadLetters } = this.cluster;
    const { topology, run } = this.launch;
    const at = clock.now();
    const sortable = (number: number): string => Math.floor(number).toString(36).padStart(9, '0');
    const id = `${sortable(at)}${sortable(this.sequence++)}${random.id()}`;
    for (let attempts = 1; !this.closed; attempts++) {
      try {
        await deadLetters.add({ format: FORMAT, topology, run, id, at, ...letter });
        this.failing.delete(id);
        return;
      } catch (error) {
        const message = hasFault(error, 'full')
          ? 'the dead-letter store is full, so the input is held back: make room with "natstorm dead-letters NAME --purge"'
          : `a dead letter cannot be stored yet, so the input is held back: ${messageOf(error)}`;
        const report = { component: letter.component, message };
        this.failing.set(id, { ...report, attempts, since: at });
        this.report(report);
        await sleep(clock, backoff(attempts, 100, 2000));
      }
    }
  }

  /** Call only once the tuples' generation is over, so that they are not taken for done. */
  close(): void {
    this.closed = true;
  }
}
