/** What differs between `run` and `run --state`. */
import type { Client, Completion } from '../client/client.js';
import type { Progress } from '../client/follow.js';
import { counted } from '../values/quantities.js';
import type { SubmitMode, TopologyBundle } from '../client/submit-request.js';
import { describeReport } from '../values/report-line.js';
import { commandOn } from '../cluster/stores/topology-record.js';
import type { DurableJob, Start } from '../local/durable-job.js';
import { systemClock } from '../platform/clock.js';
import { guaranteeLine, letterLine } from './display.js';
import { stuckNotices } from './progress.js';
import { LetterNotices } from './run-letters.js';
import { notify } from './terminal.js';

type Bundle = TopologyBundle & SubmitMode;

export interface Run {
  readonly letters: LetterNotices;
  start(signal: AbortSignal): Promise<void>;
  readonly onProgress: (progress: Progress) => void;
  /** For a stop before the input has ended. */
  drain(): Promise<void>;
  /** Called however the run ended. Resolves to what is wrong, if its dead letters make it a failure. */
  finish(completion: Completion | undefined): Promise<string | undefined>;
}

/** Keeps nothing, and prints only what goes wrong. */
export class TransientRun implements Run {
  private readonly shown = new Set<string>();
  readonly letters = new LetterNotices(systemClock, (line, id) => {
    if (id) this.shown.add(id);
    notify(line);
  });
  private told = new Set<string>();

  constructor(
    private readonly client: Client,
    private readonly bundle: Bundle,
  ) {}

  async start(signal: AbortSignal): Promise<void> {
    await this.client.submitBundle({ ...this.bundle, signal });
  }

  /** Says once that a call is being retried. There is no time for `skip` and the other ways out. */
  readonly onProgress = ({ stuck }: Progress): void => {
    const current = new Set(stuck.map(describeReport));
    for (const line of current) if (!this.told.has(line)) notify(`warning: ${line}`);
    this.told = current;
  };

  async drain(): Promise<void> {
    if ((await this.client.list()).length > 0) await this.client.kill(this.bundle.name);
  }

  /** Prints the letters that it has not yet, since they vanish with the process. */
  async finish(): Promise<string | undefined> {
    const { name } = this.bundle;
    this.letters.forgetUntold();
    let count = 0;
    for await (const letter of this.client.deadLetters.read(name)) {
      if (!this.shown.has(letter.id)) notify(`dead letter: ${letterLine(letter)}`);
      count++;
    }
    return count > 0 ? `${name} left ${counted(count, 'dead letter')}, shown above` : undefined;
  }
}

/** Keeps its progress in a folder, and says where it starts from and how it ends. */
export class DurableRun implements Run {
  readonly letters = new LetterNotices(systemClock, (line) => notify(line));
  readonly onProgress = stuckNotices();
  private hadCompleted = false;

  constructor(
    private readonly client: Client,
    private readonly bundle: Bundle,
    private readonly job: DurableJob,
    private readonly stateFolder: string,
  ) {}

  async start(signal: AbortSignal): Promise<void> {
    const { name, graph } = this.bundle;
    const start = await this.job.start({ signal, onProgress: this.onProgress });
    notify(`${name} ${describeStart(start)}`);
    this.hadCompleted = start.kind === 'completed';
    if (this.hadCompleted) return;
    notify(guaranteeLine(await this.client.status(name)));
    for (const bolt of graph.components.filter(({ finishes }) => finishes))
      notify(
        `warning: bolt "${bolt.name}" gathers its result for finish outside task.state, so after a stop or a crash this job can only start over with --fresh`,
      );
  }

  async drain(): Promise<void> {
    const unfinished = (await this.job.drain()) ? '' : ' before it had drained';
    notify(`${this.bundle.name} has stopped${unfinished}: run it again to go on`);
  }

  async finish(completion: Completion | undefined): Promise<string | undefined> {
    const { stateFolder, letters } = this;
    const { name } = this.bundle;
    const advice = `see "${commandOn('dead-letters', { name, stateFolder })}"`;
    letters.summarise();
    if (completion?.deadLetters)
      return `${name} completed, but left ${counted(completion.deadLetters, 'dead letter')}: ${advice}`;
    if (completion && !this.hadCompleted) notify(`${name} completed`);
    else if (letters.count > 0) notify(`its dead letters are kept: ${advice}`);
    return undefined;
  }
}

function describeStart(start: Start): string {
  switch (start.kind) {
    case 'created':
      return 'starts a new run';
    case 'repeated':
      return 'starts a new run, as the last one has completed and the code, args or options differ';
    case 'completed':
      return 'has already completed: add --fresh to run it again';
    case 'recovered':
    case 'updated': {
      const from = start.checkpoint === undefined ? 'its stored positions' : `checkpoint ${start.checkpoint}`;
      return `${start.kind === 'updated' ? 'is updated, and ' : ''}goes on from ${from}`;
    }
  }
}
