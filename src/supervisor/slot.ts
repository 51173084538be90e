import { backoff } from '../actors/backoff.js';
import { CLOSE_LIMIT_MS } from '../cluster/topology-record.js';
import type { WorkerExit } from './host.js';

/** How long a new process has to enter its token. */
export const LAUNCH_GRACE_MS = 30_000;
/** A read may be stale, and a healthy worker leaves by itself: so bad news must last this long. */
export const DOUBT_MS = 1000;
export const STOP_LIMIT_MS = CLOSE_LIMIT_MS + 2000;
export const EVICTED_STOP_LIMIT_MS = 1000;
/** A worker that dies sooner than this after joining has died young. */
export const YOUNG_MS = 3000;
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 15_000;

/** What a topology's record says about the slot's process. */
export type Standing =
  | 'listed'
  /** The slot is its run's, but the token there is not its own. */
  | 'unlisted'
  /** Its run has ended, has other code, or no longer has this slot. */
  | 'dismissed';

/** The submission that the slot last ran, and how many times in a row that went wrong. */
interface History {
  readonly submission: string | undefined;
  readonly failures: number;
}

interface Watched extends History {
  /** When it started, or joined. */
  readonly since: number;
  readonly doubt?: { readonly since: number; readonly evicted: boolean } | undefined;
}

export type SlotState =
  | ({ readonly name: 'empty'; readonly notBefore: number } & History)
  | ({ readonly name: 'launching' } & History)
  | ({ readonly name: 'joining' } & Watched)
  | ({ readonly name: 'running' } & Watched)
  /** Whether the exit was expected is known only after the next look at the record. */
  | ({ readonly name: 'exited'; readonly at: number; readonly exit: WorkerExit } & History)
  | { readonly name: 'stopping'; readonly killAt: number }
  | ({ readonly name: 'killing' } & History);

export interface Look {
  readonly type: 'looked';
  /** When the read began. */
  readonly at: number;
  /** The submission that should have a worker here. */
  readonly wanted: string | undefined;
  readonly standing: Standing;
  /** The supervisor was cut off for so long that Nimbus may have given its workers up. */
  readonly afterSilence: boolean;
  /** The record has the slot without this process's token, whether or not the run has ended. */
  readonly evicted: boolean;
}

export type SlotEvent =
  | Look
  | { readonly type: 'launched' | 'launch-failed' | 'due' | 'halt' }
  | { readonly type: 'exited'; readonly exit: WorkerExit };

export type SlotEffect =
  | { readonly type: 'launch' | 'stop' }
  | { readonly type: 'kill'; readonly reason: 'silent' | 'never-joined' | 'slow-to-stop' }
  | { readonly type: 'report'; readonly exit: WorkerExit };

export type Step = readonly [SlotState, ...SlotEffect[]];
type In<Name extends SlotState['name']> = Extract<SlotState, { name: Name }>;

export const EMPTY_SLOT: SlotState = {
  name: 'empty',
  notBefore: -Infinity,
  submission: undefined,
  failures: 0,
};

export function adoptedSlot(submission: string, now: number): SlotState {
  return { name: 'joining', since: now, submission, failures: 0 };
}

export function step(state: SlotState, event: SlotEvent, now: number): Step {
  switch (state.name) {
    case 'empty':
      return whenEmpty(state, event);
    case 'launching':
      return whenLaunching(state, event, now);
    case 'joining':
      return whenJoining(state, event, now);
    case 'running':
      return whenRunning(state, event, now);
    case 'exited':
      return whenExited(state, event);
    case 'stopping':
      return whenStopping(state, event, now);
    case 'killing':
      return whenKilling(state, event, now);
  }
}

/** When the slot next needs a `due` event and a fresh look, if nothing else happens. */
export function dueAt(state: SlotState): number | undefined {
  if (state.name === 'empty') return state.notBefore;
  if (state.name === 'stopping') return state.killAt;
  return 'doubt' in state && state.doubt ? state.doubt.since + DOUBT_MS : undefined;
}

function whenEmpty(state: In<'empty'>, event: SlotEvent): Step {
  if (event.type !== 'looked' || !event.wanted) return [state];
  const again = event.wanted === state.submission;
  if (again && event.at < state.notBefore) return [state];
  return [
    { name: 'launching', submission: event.wanted, failures: again ? state.failures : 0 },
    { type: 'launch' },
  ];
}

function whenLaunching(state: In<'launching'>, event: SlotEvent, now: number): Step {
  const { submission, failures } = state;
  if (event.type === 'launched') return [{ name: 'joining', since: now, submission, failures }];
  if (event.type === 'launch-failed') return [resting({ submission, failures: failures + 1 }, now)];
  return [state];
}

function whenJoining(state: In<'joining'>, event: SlotEvent, now: number): Step {
  const { submission, failures } = state;
  if (event.type === 'halt') return stopping(now + STOP_LIMIT_MS);
  if (event.type === 'exited')
    return [{ name: 'exited', at: now, exit: event.exit, submission, failures: failures + 1 }];
  if (event.type !== 'looked') return [state];
  if (event.standing === 'listed') return [{ name: 'running', since: now, submission, failures }];
  if (event.standing === 'dismissed') return doubting(state, event, now);
  // It could not have joined while NATS was out of reach.
  const since = event.afterSilence ? now : state.since;
  if (event.at - since < LAUNCH_GRACE_MS) return [{ ...state, since, doubt: undefined }];
  return [
    { name: 'killing', submission, failures: failures + 1 },
    { type: 'kill', reason: 'never-joined' },
  ];
}

function whenRunning(state: In<'running'>, event: SlotEvent, now: number): Step {
  if (event.type === 'halt')
    return stopping(now + (state.doubt?.evicted ? EVICTED_STOP_LIMIT_MS : STOP_LIMIT_MS));
  if (event.type === 'exited') {
    const failures = now - state.since < YOUNG_MS ? state.failures + 1 : 1;
    return [{ name: 'exited', at: now, exit: event.exit, submission: state.submission, failures }];
  }
  if (event.type !== 'looked') return [state];
  return event.standing === 'listed' ? [{ ...state, doubt: undefined }] : doubting(state, event, now);
}

function whenExited(state: In<'exited'>, event: SlotEvent): Step {
  if (event.type === 'halt') return [EMPTY_SLOT];
  if (event.type !== 'looked' || event.at < state.at) return [state];
  const { exit } = state;
  const expected = event.standing === 'dismissed';
  const [next, ...effects] = whenEmpty(
    resting(expected ? { submission: undefined, failures: 0 } : state, state.at),
    event,
  );
  const crashed = !exit.orderly && (!expected || exit.lastWords !== undefined);
  return crashed ? [next, { type: 'report', exit }, ...effects] : [next, ...effects];
}

function whenStopping(state: In<'stopping'>, event: SlotEvent, now: number): Step {
  if (event.type === 'exited') return [EMPTY_SLOT];
  if (now < state.killAt) return [state];
  return [
    { name: 'killing', submission: undefined, failures: 0 },
    { type: 'kill', reason: 'slow-to-stop' },
  ];
}

function whenKilling(state: In<'killing'>, event: SlotEvent, now: number): Step {
  return [event.type === 'exited' ? resting(state, now) : state];
}

function doubting(state: In<'joining' | 'running'>, look: Look, now: number): Step {
  const unlisted = look.standing === 'unlisted';
  const doubt = state.doubt ?? { since: now, evicted: look.evicted || look.afterSilence };
  if (look.at < doubt.since + DOUBT_MS) return [{ ...state, doubt }];
  if (!unlisted) return stopping(now + (doubt.evicted ? EVICTED_STOP_LIMIT_MS : STOP_LIMIT_MS));
  return [
    { name: 'killing', submission: state.submission, failures: 1 },
    { type: 'kill', reason: 'silent' },
  ];
}

function stopping(killAt: number): Step {
  return [{ name: 'stopping', killAt }, { type: 'stop' }];
}

/** The first restart is at once. */
function resting({ submission, failures }: History, from: number): In<'empty'> {
  const waitMs = failures > 1 ? backoff(failures - 1, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS) : 0;
  return { name: 'empty', notBefore: from + waitMs, submission, failures };
}
