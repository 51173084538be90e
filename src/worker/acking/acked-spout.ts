import { fatal } from '../../api/errors.js';
import type { StoredPosition } from '../../cluster/topology-record.js';
import { MAX_UNBURIED, type Letter } from '../executor/letter.js';
import { SpoutTask, type Notice } from '../executor/spout-task.js';
import { MAX_UNSENT_WEIGHT, tooMuchUnsent, type Emission } from '../tuples/emission.js';
import { HandedBack } from './handed-back.js';
import { Positions, type Stretch } from './positions.js';
import { Root } from './roots.js';
import { storedPosition } from './stored-position.js';

/** How long a drain waits for a `nextTuple` that has emitted to return, so that its position can be stored. */
const DRAIN_GRACE_MS = 5000;

/** Runs one task of a spout in a topology without checkpoints. What it emits is sent at once, and kept until done. */
export class AckedSpout extends SpoutTask {
  private positions!: Positions;
  private readonly handedBack = new HandedBack(this.clock);
  private grace: { over: boolean } | undefined;
  /** Emitted by a pending `nextTuple` after the spout was stopped. They go when it runs again. */
  private parked: Root[] = [];
  private readonly parkedLetters: [Letter, Stretch][] = [];
  private unburied = 0;

  override async open(): Promise<void> {
    await super.open();
    this.positions = new Positions(this.place);
  }

  override get clean(): boolean {
    if (this.unburied > 0) return false;
    if (this.executor?.order.mode === 'end')
      return this.ended && this.roots.count + this.parkedLetters.length === 0;
    return this.roots.count === this.parked.length;
  }

  /** The latest position that is safe to store. */
  storablePosition(): StoredPosition {
    this.handedBack.expire();
    this.positions.cut(this.place);
    return storedPosition(this.component.name, this.context.index, this.positions.storable);
  }

  done(root: Root): void {
    if (root.cohort) this.meter.treeDone(root.cohort);
    if (root.id !== undefined && this.definition.ack) return this.notifyOf({ hook: 'ack', root });
    root.stretch!.pending--;
    this.roots.remove(root);
  }

  failed(root: Root, reason: string, lost: boolean): void {
    if (root.id === undefined || !this.definition.fail) return this.roots.replay(root, lost);
    if (lost) this.meter.failures.lost++;
    this.notifyOf({ hook: 'fail', root, reason });
  }

  protected override get sending(): boolean {
    return super.sending || (this.executor?.order.mode === 'drain' && !this.grace?.over && this.midEmission);
  }

  protected accept(emission: Emission, id: unknown): void {
    const { executor, roots } = this;
    const sending = executor && this.sending && roots.replays.size === 0 && this.parked.length === 0;
    if (!sending && !this.emittedInPoll) this.positions.cut(this.place);
    if (sending && !this.tracked && id === undefined) return executor.wiring.sendUntracked(emission, this.id);
    if (roots.weight > MAX_UNSENT_WEIGHT) throw fatal(tooMuchUnsent(this.component.name).message);

    const stretch = this.handedBack.reclaim(id) ?? this.positions.count();
    const root = new Root(this, emission, id, stretch, this.tracked ? this.meter.treeStarted() : undefined);
    roots.add(root);
    if (!sending) this.parked.push(root);
    else if (this.tracked) executor.wiring.sendRoot(emission, root);
    else roots.replays.push(root);
  }

  /** Until it is stored, a letter holds the position back as a tuple would. */
  protected acceptLetter(letter: Letter): void {
    if (this.sending) return this.bury(letter, this.positions.count());
    if (!this.emittedInPoll) this.positions.cut(this.place);
    this.parkedLetters.push([letter, this.positions.count()]);
  }

  protected get backedUp(): boolean {
    return this.roots.full || this.unburied >= MAX_UNBURIED;
  }

  protected sendWaiting(): void {
    if (!super.sending) return;
    this.grace = undefined;
    if (this.parked.length > 0) for (const root of this.parked.splice(0)) this.roots.replays.push(root);
    if (this.parkedLetters.length > 0)
      for (const parked of this.parkedLetters.splice(0)) this.bury(...parked);
  }

  protected quietForDrain(): boolean {
    if (this.unburied > 0) return false;
    if (!this.midEmission) return true;
    if (!this.grace) {
      const grace = { over: false };
      this.grace = grace;
      this.clock.after(DRAIN_GRACE_MS, () => {
        grace.over = true;
        this.wake();
      });
    }
    return this.grace.over;
  }

  protected noticed({ hook, root }: Notice): void {
    if (hook === 'ack') root!.stretch!.pending--;
    if (hook !== 'fail') return;
    this.handedBack.add(root!.id, root!.stretch!);
    this.resumeInput();
  }

  private bury(letter: Letter, stretch: Stretch): void {
    this.unburied++;
    void this.surroundings.bury(letter).then(() => {
      this.unburied--;
      stretch.pending--;
      this.wake();
    });
  }

  /** Whether a `nextTuple` has emitted, and has yet to return the position that covers it. */
  private get midEmission(): boolean {
    return (
      this.polling &&
      this.emittedInPoll &&
      this.parked.length + this.parkedLetters.length === 0 &&
      this.definition.position !== undefined
    );
  }
}
