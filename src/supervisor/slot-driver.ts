import type { Catalog } from '../cluster/catalog.js';
import type { ErrorOutbox } from '../cluster/error-outbox.js';
import { reportOf, type ErrorReport } from '../cluster/error-report.js';
import { FAILED_STARTS_LIMIT } from '../cluster/stores/heartbeats.js';
import { slotName, type Slot, type TopologyRecord } from '../cluster/stores/topology-record.js';
import type { Cancel } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';
import type { Platform } from '../platform/platform.js';
import { hasFault } from '../transport/transport.js';
import { membershipOf, pinnedBolt, wasEvicted } from './assignments.js';
import type { Host, WorkerExit, WorkerProcess, WorkerSpec } from './host.js';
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

/** What a slot's timer, launch and process post to the supervisor's mailbox. */
export type SlotMessage = { readonly slot: number } & (
  | { readonly type: 'adopted' | 'launched'; readonly process: WorkerProcess }
  | { readonly type: 'launch-failed' | 'due' }
  | { readonly type: 'exited'; readonly exit: WorkerExit }
  | { readonly type: 'worker-error'; readonly source: ErrorSource; readonly error: ErrorReport }
);

type ErrorSource = Pick<WorkerSpec, 'topology' | 'run' | 'submission'>;

export interface SlotContext {
  readonly platform: Platform;
  readonly host: Host;
  readonly catalog: Catalog;
  readonly launcher: Launcher;
  readonly outbox: ErrorOutbox;
  readonly post: (message: SlotMessage) => void;
}

const KILL_REASONS = {
  silent: 'sent no heartbeat, and was killed',
  'never-joined': `did not join its topology within ${LAUNCH_GRACE_MS / 1000} s, and was killed: see its log on that host`,
};

/** Feeds one slot's state machine and carries out its effects. Only the supervisor's mailbox calls it. */
export class SlotDriver {
  process: WorkerProcess | undefined;
  private state: SlotState = EMPTY_SLOT;
  /** The spec of the latest process, also after it has exited. */
  private spec: WorkerSpec | undefined;
  private wanted: TopologyRecord | undefined;
  private cancelTimer: Cancel = () => {};
  private errors: { submission: string; count: number; last: ErrorReport } | undefined;
  private shuttingDown = false;

  constructor(
    readonly slot: Slot,
    private readonly context: SlotContext,
  ) {}

  /** Whether a process is here, or being launched. */
  get busy(): boolean {
    return this.process !== undefined || this.state.name === 'launching';
  }

  /** The name of a bolt that would lose its result if the process stopped. */
  get pinnedBolt(): string | undefined {
    const { catalog } = this.context;
    const spec = this.process?.spec;
    const record = spec && catalog.get(spec.topology);
    if (!record || this.shuttingDown || membershipOf(spec, record) !== 'joined') return undefined;
    return pinnedBolt(record, catalog.submissionOf(record)?.graph, this.slot);
  }

  /** The latest error, if this submission's workers have failed here too often for bad luck. */
  repeatedError(submission: string): ErrorReport | undefined {
    const { errors } = this;
    return errors?.submission === submission && errors.count >= FAILED_STARTS_LIMIT ? errors.last : undefined;
  }

  /** Whether a deadline passed during the read that began `at`, so that only a further read can settle it. */
  fellDueSince(at: number): boolean {
    const due = dueAt(this.state) ?? -Infinity;
    return at < due && due <= this.context.platform.clock.monotonic();
  }

  /** The catalog has been refreshed, by a read that began `at`. `wanted` is the topology that should run here. */
  onRecordsRead(wanted: TopologyRecord | undefined, at: number, afterSilence: boolean): void {
    const { spec } = this;
    const { catalog } = this.context;
    if (this.shuttingDown || (this.process && catalog.unreadable.has(this.process.spec.topology))) return;
    const record = spec && catalog.get(spec.topology);
    this.wanted = wanted;
    this.apply({
      type: 'read',
      at,
      wanted: wanted?.submission,
      membership: spec ? membershipOf(spec, record) : 'unassigned',
      afterSilence,
      evicted: spec !== undefined && wasEvicted(spec, record),
    });
  }

  onMessage(message: SlotMessage): void {
    const { clock, log } = this.context.platform;
    const worker = slotName(this.slot);
    switch (message.type) {
      case 'adopted':
        this.state = adoptedSlot(message.process.spec.submission, clock.monotonic());
        return this.watch(message.process);
      case 'launched': {
        const { process } = message;
        log.info({ topology: process.spec.topology, worker, workerPid: process.pid }, 'started a worker');
        this.watch(process);
        return this.apply({ type: 'launched' });
      }
      case 'exited':
        log.info({ topology: this.spec!.topology, worker, cause: message.exit.cause }, 'a worker has exited');
        this.process = undefined;
        return this.apply(message);
      case 'launch-failed':
      case 'due':
        return this.apply(message);
      case 'worker-error': {
        const { source, error } = message;
        const earlier = this.errors?.submission === source.submission ? this.errors.count : 0;
        this.errors = { submission: source.submission, count: earlier + 1, last: error };
        return this.context.outbox.addAtOnce(source, error);
      }
    }
  }

  /** Stops the process, and starts no other. Call it again after each message, until the slot is not `busy`. */
  shutDown(): void {
    this.shuttingDown = true;
    this.apply({ type: 'shut-down' });
  }

  /** A process that still runs is left to a later supervisor. */
  close(): void {
    this.cancelTimer();
  }

  private apply(event: SlotEvent): void {
    const { platform, post } = this.context;
    const now = platform.clock.monotonic();
    const [state, ...effects] = step(this.state, event, now);
    this.state = state;
    for (const effect of effects) this.perform(effect);

    this.cancelTimer();
    const due = dueAt(state);
    if (due === undefined || due <= now) return;
    this.cancelTimer = platform.clock.after(Math.ceil(due - now), () =>
      post({ type: 'due', slot: this.slot.slot }),
    );
  }

  private perform(effect: SlotEffect): void {
    const { log } = this.context.platform;
    const worker = slotName(this.slot);
    switch (effect.type) {
      case 'launch':
        return void this.launch(this.wanted!);
      case 'stop':
        return this.process?.stop();
      case 'kill':
        if (effect.reason === 'slow-to-stop') {
          log.warn({ topology: this.spec!.topology, worker }, 'killed a worker that did not stop');
        } else {
          this.report(this.spec!, { message: `worker ${worker} ${KILL_REASONS[effect.reason]}`, worker });
        }
        return this.process?.kill();
      case 'report': {
        const { cause, crashReport } = effect.exit;
        const message = `worker ${worker} died (${cause})`;
        return this.report(this.spec!, { message, ...crashReport, worker, crashed: true });
      }
    }
  }

  /** Runs outside the mailbox, since fetching the code can take seconds. */
  private async launch(record: TopologyRecord): Promise<void> {
    const { host, launcher, platform, post } = this.context;
    const { slot } = this.slot;
    const { name: topology, run, submission } = record;
    try {
      const spec = await launcher.prepare(record, this.slot);
      if (!this.shuttingDown && this.wanted?.submission === submission)
        return post({ type: 'launched', slot, process: await host.start(spec) });
    } catch (error) {
      const worker = slotName(this.slot);
      const message = `worker ${worker} could not be started: ${messageOf(error)}`;
      if (hasFault(error, 'unavailable')) platform.log.warn({ topology }, message);
      else this.report({ topology, run, submission }, { ...reportOf(message), worker });
    }
    post({ type: 'launch-failed', slot });
  }

  private report(source: ErrorSource, error: ErrorReport): void {
    this.context.post({ type: 'worker-error', slot: this.slot.slot, source, error });
  }

  private watch(process: WorkerProcess): void {
    this.process = process;
    this.spec = process.spec;
    void process.exited.then((exit) => this.context.post({ type: 'exited', slot: this.slot.slot, exit }));
  }
}
