import { createHash } from 'node:crypto';
import { bolt, type Bolt, type BoltHooks } from '../../api/bolt.js';
import { parseDuration, type Duration } from '../../api/duration.js';
import { toJson } from '../../api/json.js';
import type { NoStreams } from '../../api/output.js';
import type { Task } from '../../api/task.js';
import { checkCount } from '../../api/validate.js';
import { BoltChild, type Out } from './bolt-child.js';
import { inputFieldsOf, launchOf, type Launch, type ShellOptions } from './launch.js';
import { Restarts } from './restarts.js';

const MAX_FAILURES_KEPT = 10_000;

export interface ShellBoltOptions<Tuple, Streams> extends ShellOptions<Tuple, Streams> {
  /** How often the child gets a tick tuple. By default it gets none. */
  readonly tickEvery?: Duration;
  /** The longest that the child may keep a tuple unanswered. 60 s by default. */
  readonly timeout?: Duration;
  /** Makes a dead letter of a tuple that the child has failed this often. By default it is replayed for ever. */
  readonly retry?: { readonly attempts: number };
}

/** A bolt whose work is done by a program that speaks Storm's multilang protocol: one process for each task. */
export function shellBolt<Tuple = Record<string, unknown>, Streams = NoStreams>(
  options: ShellBoltOptions<Tuple, Streams>,
): Bolt<object, Tuple, Streams> {
  const { tickEvery, timeout, retry } = options;
  const tickSeconds =
    tickEvery === undefined ? undefined : parseDuration(tickEvery, 'tickEvery of shellBolt') / 1000;
  const given = launchOf('shellBolt', options);
  const conf = {
    'topology.message.timeout.secs': Math.ceil(
      parseDuration(timeout ?? '60s', 'the timeout of shellBolt') / 1000,
    ),
    'topology.tick.tuple.freq.secs': tickSeconds ?? null,
    ...given.conf,
  };
  const launch = { ...given, conf };
  const givesUp = retry
    ? failureCounter(checkCount('retry.attempts of shellBolt', retry.attempts, 1_000_000))
    : () => false;

  const hooks: BoltHooks<never, Record<string, Record<string, unknown>>, Shell> & { execute: unknown } = {
    origins: true,
    timeout,
    tickEvery,
    async prepare(task: Task) {
      const shell = new Shell(task, launch, givesUp);
      await shell.room(task.signal);
      return shell;
    },
    execute: (tuple: Record<string, unknown>, out: Out, shell: Shell) =>
      shell.current?.hasRoom
        ? shell.give(tuple, out)
        : shell.room(out.signal).then(() => shell.give(tuple, out)),
    ...(tickSeconds && {
      async tick(out: Out, shell: Shell) {
        await shell.room(out.signal);
        shell.current!.tick(tickSeconds, out);
      },
    }),
    // What the child emits with no anchor, or after its ack, must not fall behind a checkpoint or the end.
    flush: (_out: Out, shell: Shell) => shell.current?.catchUp(),
    cleanup: (shell: Shell) => shell.current?.child.stop(),
  };
  // What the child emits has no types that the compiler could check against its fields.
  return bolt({ ...hooks, fields: launch.fields, streams: launch.streams } as never) as never;
}

/** One task's succession of children. */
class Shell {
  current: BoltChild | undefined;
  private starting: Promise<void> | undefined;
  private readonly restarts = new Restarts();
  private readonly inputFields: ReturnType<typeof inputFieldsOf>;

  constructor(
    private readonly task: Task,
    private readonly launch: Launch,
    private readonly givesUp: (values: readonly unknown[]) => boolean,
  ) {
    this.inputFields = inputFieldsOf(task);
  }

  give(tuple: Record<string, unknown>, out: Out): void {
    const origin = out.origin();
    const values = this.inputFields[origin.component]![origin.stream]!.map((field) => tuple[field] ?? null);
    this.current!.give(values, origin, out);
  }

  /** Resolves when there is a child that can take a tuple. Rejects if one cannot be started. */
  async room(signal: AbortSignal): Promise<void> {
    while (!this.current?.hasRoom) {
      if (this.current && !this.current.child.isOver) await this.current.change();
      else await (this.starting ??= this.start().finally(() => (this.starting = undefined)));
      signal.throwIfAborted();
    }
  }

  private async start(): Promise<void> {
    const { task } = this;
    await this.current?.child.ended;
    await this.restarts.pause(task.signal);
    const next = new BoltChild(task, this.launch, this.givesUp);
    await next.child.started;
    this.current = next;
  }
}

/** A replay is a new tuple, so failures are counted by its values. The counts outlast a rollback. */
function failureCounter(attempts: number): (values: readonly unknown[]) => boolean {
  const failures = new Map<string, number>();
  return (values) => {
    const key = createHash('sha256').update(toJson(values)).digest('base64');
    const count = (failures.get(key) ?? 0) + 1;
    failures.delete(key);
    failures.set(key, count);
    if (failures.size > MAX_FAILURES_KEPT) failures.delete(failures.keys().next().value!);
    return count >= attempts;
  };
}
