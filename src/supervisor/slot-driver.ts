import type { Catalog } from '../cluster/catalog.js';
import type { ErrorOutbox } from '../cluster/error-outbox.js';
import { reportOf, type ErrorReport } from '../cluster/error-report.js';
import { FAILED_STARTS_LIMIT } from '../cluster/heartbeats.js';
import { slotName, type Slot, type TopologyRecord } from '../cluster/topology-record.js';
import type { Cancel } from '../platform/clock.js';
import { messageOf } from '../platform/errors.js';
import type { Platform } from '../platform/platform.js';
import { hasFault } from '../transport/transport.js';
import { standingOf, wasEvicted } from './assignments.js';
import type { Host, WorkerOrder, WorkerProcess } from './host.js';
import type { Launcher } from './launcher.js';
import {
  adoptedSlot,
  dueAt,
  EMPTY_SLOT,
  LAUNCH_GRACE_MS,
  step,
  type SlotEffect,
  type SlotEvent,
  type SlotState,
} from './slot.js';

export interface SlotSurroundings {
  readonly platform: Platform;
  readonly host: Host;
  readonly catalog: Catalog;
  readonly launcher: Launcher;
  readonly outbox: ErrorOutbox;
  /** A process has come or gone. */
  readonly changed: () => void;
  readonly lookAgain: () => void;
}

const KILL_REASONS = {
  silent: 'sent no heartbeat, and was killed',
  'never-joined': `did not join its topology within ${LAUNCH_GRACE_MS / 1000} s, and was killed: see its log on that host`,
};

/** Drives one slot's state machine. */
export class SlotKeeper {
  process: WorkerProcess | undefined;
  private state: SlotState = EMPTY_SLOT;
  /** Of the latest process, also after it has exited. */
  private order: WorkerOrder | undefined;
  private wanted: TopologyRecord | undefined;
  private cancelTimer: Cancel = () => {};
  private failures: { submission: string; count: number; last: ErrorReport } | undefined;
  private halted = false;
  private abandoned = false;

  constructor(
    readonly slot: Slot,
    private readonly around: SlotSurroundings,
  ) {}

  /** Whether a process is here, or on its way. */
  get busy(): boolean {
    return this.process !== undefined || this.state.name === 'launching';
  }

  /** The latest error, if this submission's workers have failed here too often for bad luck. */
  lastingFailure(submission: string): ErrorReport | undefined {
    const { failures } = this;
    return failures?.submission === submission && failures.count >= FAILED_STARTS_LIMIT
      ? failures.last
      : undefined;
  }

  adopt(process: WorkerProcess): void {
    this.state = adoptedSlot(process.order.submission, this.around.platform.clock.monotonic());
    this.watch(process);
  }

  /** The catalog has been refreshed, by a read that began `at`. */
  look(wanted: TopologyRecord | undefined, at: number, afterSilence: boolean): void {
    const { order } = this;
    const { catalog } = this.around;
    if (this.halted || (this.process && catalog.unreadable.has(this.process.order.topology))) return;
    const record = order && catalog.get(order.topology);
    this.wanted = wanted;
    this.handle({
      type: 'looked',
      at,
      wanted: wanted?.submission,
      standing: order ? standingOf(order, record) : 'dismissed',
      afterSilence,
      evicted: order !== undefined && wasEvicted(order, record),
    });
    // Something fell due during the read, so the read is too old to settle it.
    const due = dueAt(this.state) ?? -Infinity;
    if (at < due && due <= this.around.platform.clock.monotonic()) this.around.lookAgain();
  }

  /** Stops the process, and starts no other. */
  halt(): void {
    this.halted = true;
    this.handle({ type: 'halt' });
  }

  /** Leaves the process to a later supervisor. */
  abandon(): void {
    this.abandoned = true;
    this.cancelTimer();
  }

  private handle(event: SlotEvent): void {
    if (this.abandoned) return;
    const { clock } = this.around.platform;
    const now = clock.monotonic();
    const [state, ...effects] = step(this.state, event, now);
    this.state = state;
    for (const effect of effects) this.perform(effect);

    this.cancelTimer();
    const due = dueAt(state);
    if (due === undefined || due <= now) return;
    this.cancelTimer = clock.after(Math.ceil(due - now), () => {
      this.handle({ type: 'due' });
      this.around.lookAgain();
    });
  }

  private perform(effect: SlotEffect): void {
    const { platform } = this.around;
    const worker = slotName(this.slot);
    switch (effect.type) {
      case 'launch':
        return void this.launch(this.wanted!);
      case 'stop':
        return this.process?.stop();
      case 'kill':
        if (effect.reason === 'slow-to-stop') {
          platform.log.warn({ topology: this.order!.topology, worker }, 'killed a worker that did not stop');
        } else {
          this.report(this.order!, { message: `worker ${worker} ${KILL_REASONS[effect.reason]}`, worker });
        }
        return this.process?.kill();
      case 'report': {
        const { cause, lastWords } = effect.exit;
        const message = `worker ${worker} died (${cause})`;
        return this.report(this.order!, { message, ...lastWords, worker, crashed: true });
      }
    }
  }

  private async launch(record: TopologyRecord): Promise<void> {
    const { host, launcher, platform, changed, lookAgain } = this.around;
    const worker = slotName(this.slot);
    const { name: topology, run, submission } = record;
    let process: WorkerProcess | undefined;
    try {
      const order = await launcher.prepare(record, this.slot);
      if (!this.halted && this.wanted?.submission === submission) process = await host.start(order);
    } catch (error) {
      const message = `worker ${worker} could not be started: ${messageOf(error)}`;
      if (hasFault(error, 'unavailable')) platform.log.warn({ topology }, message);
      else this.report({ topology, run, submission }, { ...reportOf(message), worker });
    }
    if (process) {
      platform.log.info({ topology, worker, workerPid: process.pid }, 'started a worker');
      this.watch(process);
    }
    this.handle({ type: process ? 'launched' : 'launch-failed' });
    if (this.halted) this.handle({ type: 'halt' });
    changed();
    if (!process) lookAgain();
  }

  private report(order: Pick<WorkerOrder, 'topology' | 'run' | 'submission'>, error: ErrorReport): void {
    const { submission } = order;
    const earlier = this.failures?.submission === submission ? this.failures.count : 0;
    this.failures = { submission, count: earlier + 1, last: error };
    this.around.outbox.addAtOnce(order, error);
    this.around.changed();
  }

  private watch(process: WorkerProcess): void {
    const { platform, changed, lookAgain } = this.around;
    this.process = process;
    this.order = process.order;
    void process.exited.then((exit) => {
      const { topology } = process.order;
      platform.log.info({ topology, worker: slotName(this.slot), cause: exit.cause }, 'a worker has exited');
      this.process = undefined;
      this.handle({ type: 'exited', exit });
      changed();
      lookAgain();
    });
  }
}
