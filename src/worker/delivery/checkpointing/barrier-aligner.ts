import type { Answer } from '../../../actors/actor-system.js';
import { REPLAYED, UNTRACKED, type Frame } from '../../links/frames.js';
import type { Epoch } from '../../links/inbox.js';
import type { Receiver } from '../../links/links.js';
import type { Outgoing } from '../../links/outbox.js';
import { NOT_RUNNING } from '../../model/messages.js';
import type { ExecutorTime } from '../../time/executor-time.js';
import type { ExecutorDelivery, ExecutorPort, Redone } from '../delivery.js';
import type { SegmentUploads } from './segment-uploads.js';
import type { Participant, SnapshotWriter } from './snapshot-writer.js';

/**
 * One executor's part in checkpoints. What comes behind a barrier waits until that barrier has come on every link,
 * and the tasks are done with all that came before it. Then they are saved, and the barrier goes on.
 */
export class BarrierAligner implements ExecutorDelivery {
  readonly clean = true;
  /** Credit bounds how many frames can wait here. */
  private behind = new Map<Receiver, Frame[]>();
  /** Replayed dead letters, each waiting until the sinks have written a checkpoint that is sure to hold its effects. */
  private replays: { readonly checkpoint: number; readonly answer: (answer: Answer) => void }[] = [];
  private replaysSent = 0;

  constructor(
    private readonly executor: ExecutorPort,
    private readonly participants: readonly Participant[],
    private readonly writer: SnapshotWriter,
    private readonly uploads: SegmentUploads,
    private readonly time: ExecutorTime,
    /** The last checkpoint whose barrier has passed. */
    private passed: number,
  ) {}

  get epoch(): Epoch {
    return this.time.epoch;
  }

  get sentWatermark(): number {
    return this.time.sentWatermark;
  }

  intercept(frame: Frame, receiver: Receiver): boolean {
    const waiting = this.behind.get(receiver);
    if (waiting) waiting.push(frame);
    else if (frame.kind === 'watermarks' || frame.kind === 'feedback')
      this.time.receive(frame, receiver.peer);
    else if (frame.kind !== 'barrier') return false;
    else {
      this.behind.set(receiver, []);
      this.executor.schedule();
    }
    return true;
  }

  endTurn(): void {
    const { executor, behind, participants, writer } = this;
    const { begun = 0, written = 0 } = writer.order ?? {};
    const aligned = begun > this.passed && behind.size === executor.upstream.length && !this.hasUntaken;
    this.uploads.shard.afterTurn();
    this.time.advance(aligned || executor.order.mode !== 'run');
    while (this.replays[0] && this.replays[0].checkpoint <= written)
      this.replays.shift()!.answer({ ok: true });
    // Every task is asked, since asking is what has it flush.
    if (!aligned || participants.filter((task) => !task.readyForBarrier()).length > 0) return;
    this.passed = begun;
    writer.save(participants, this.uploads);
    if (writer.closed) return;
    executor.sendDownstream({ kind: 'barrier' });
    this.behind = new Map();
    for (const [receiver, frames] of behind) for (const frame of frames) executor.receive(frame, receiver);
  }

  replay(destination: number, tuple: Outgoing, of: { letter: string; task: number }): Promise<Answer> {
    return this.replayOnce(of, () => {
      this.replaysSent++;
      this.executor.outbox.sendToSelf(destination, tuple, REPLAYED, UNTRACKED);
    });
  }

  replayStep(redo: () => Redone, of: { letter: string; task: number }): Promise<Answer> {
    return this.replayOnce(of, ({ commits }) => {
      const { emissions, letters } = redo();
      for (const emission of emissions) this.executor.outbox.send(emission, REPLAYED, UNTRACKED);
      for (const letter of letters) commits.addLetter(letter);
    });
  }

  close(): void {
    this.writer.closed = this.uploads.shard.stopped = true;
    this.time.close();
    for (const { answer } of this.replays.splice(0)) answer(NOT_RUNNING);
  }

  private replayOnce(
    of: { letter: string; task: number },
    replay: (task: Participant) => void,
  ): Promise<Answer> {
    const participant = this.participants.find(({ task }) => task.id === of.task)!;
    if (participant.noteReplay(of.letter)) replay(participant);
    const checkpoint = (this.writer.order?.begun ?? this.passed) + 2;
    return new Promise((answer) => this.replays.push({ checkpoint, answer }));
  }

  /** A replayed letter is noted as it is sent, so it must be executed before the same barrier. */
  private get hasUntaken(): boolean {
    const { hasQueued, links, id } = this.executor;
    return hasQueued || (this.replaysSent > 0 && links.receiverFrom(id).tuplesTaken < this.replaysSent);
  }
}
