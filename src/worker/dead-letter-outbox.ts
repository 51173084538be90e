import { backoff } from '../actors/backoff.js';
import type { Cluster } from '../cluster/cluster.js';
import { stuckAgain, type Stuck } from '../cluster/stores/heartbeats.js';
import type { Launch } from '../cluster/messages/launch.js';
import { FORMAT } from '../cluster/schema.js';
import { sleep } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';
import type { NewDeadLetter, WorkerContext } from './model/context.js';

/** Stores dead letters, trying for as long as it takes. Their tasks hold the input back meanwhile. */
export class DeadLetterOutbox {
  private readonly failing = new Map<string, Stuck>();
  private closed = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly launch: Launch,
    private readonly report: WorkerContext['report'],
  ) {}

  /** One for each component. */
  stuck(): Stuck[] {
    return [...new Map([...this.failing.values()].map((stuck) => [stuck.component, stuck])).values()];
  }

  async write(letter: NewDeadLetter): Promise<void> {
    const { clock, deadLetters } = this.cluster;
    const { topology, run } = this.launch;
    const { id } = letter;
    for (let attempts = 1; !this.closed; attempts++) {
      try {
        await deadLetters.add({ format: FORMAT, topology, run, ...letter });
        this.failing.delete(id);
        return;
      } catch (error) {
        const message = `a dead letter cannot be stored yet, so the input is held back: ${messageOf(error)}`;
        const report = { component: letter.component, message };
        this.failing.set(id, stuckAgain(this.failing.get(id), report, clock.now()));
        this.report(report);
        await sleep(clock, backoff(attempts, 100, 2000));
      }
    }
    // It was not stored, so whoever waits must never go on.
    return new Promise(() => {});
  }

  close(): void {
    this.closed = true;
  }
}
