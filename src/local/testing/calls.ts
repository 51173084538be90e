import { reportOf, withError, type LoggedError } from '../../cluster/error-report.js';
import type { Clock } from '../../platform/clock.js';
import { isPromise } from '../../values/kinds.js';
import { Bell } from './bell.js';

/** The runtime keeps calling these while a topology is idle, so such a call is no sign of work. */
const POLLED_HOOKS = new Set(['nextTuple', 'position', 'holdTime', 'splitsAgeMs']);

export interface CallSite {
  readonly component?: string;
  readonly hook: string;
}

/** The calls of the user's hooks: which are under way, and what they threw. The cluster keeps only errors' text. */
export class Calls {
  readonly settled = new Bell();
  errors: LoggedError[] = [];
  /** The latest throw, and the first that no step has yet rejected with. */
  lastThrow: { readonly error: unknown } | undefined;
  newThrow: { readonly error: unknown } | undefined;
  /** The pending calls that steps wait for. */
  private readonly awaited = new Set<CallSite>();
  private readonly pending = new Set<CallSite>();
  /** The fused steps that are being retried. Their components' calls wait for the clock, not for the real world. */
  private readonly retries = new Set<CallSite>();
  /** How many calls wait only for their turn. */
  private queuing = 0;
  /** Counts the calls that may have changed something which the cluster has yet to store. */
  made = 0;

  constructor(
    private readonly clock: Clock,
    /** Whether steps wait for `nextTuple` too. By default they do not, since a quiet source may never answer. */
    private readonly awaitsSpouts = false,
  ) {}

  get busy(): boolean {
    const { awaited, retries } = this;
    if (retries.size === 0) return awaited.size > this.queuing;
    const stuck = new Set([...retries].map(({ component }) => component));
    return [...awaited].filter(({ component }) => !stuck.has(component)).length > this.queuing;
  }

  get underWay(): CallSite[] {
    return [...this.pending];
  }

  /** From now on, steps go on without the calls that are pending. */
  stopAwaiting(): void {
    this.awaited.clear();
  }

  /** What a call throws once it has been `aborted` is no error to the runtime either. */
  make<T>(where: CallSite, aborted: () => boolean, call: () => T): T {
    const threw = (error: unknown): never => {
      if (!aborted()) this.record(error, where);
      throw error;
    };
    let result: T;
    if (!POLLED_HOOKS.has(where.hook)) this.made++;
    try {
      result = call();
    } catch (error) {
      return threw(error);
    }
    if (!isPromise(result)) return result;

    const site = { ...where };
    this.pending.add(site);
    if (site.hook !== 'nextTuple' || this.awaitsSpouts) this.awaited.add(site);
    return Promise.resolve(result)
      .catch(threw)
      .finally(() => {
        this.pending.delete(site);
        this.awaited.delete(site);
        this.settled.ring();
      }) as T;
  }

  /** `retry` is given the way to make each further call of a step that has thrown. */
  retrying<T>(
    site: CallSite,
    error: unknown,
    retry: (make: (call: () => void) => void) => Promise<T>,
  ): Promise<T> {
    this.record(error, site);
    this.retries.add(site);
    this.settled.ring();
    return retry((call) => this.make(site, () => false, call)).finally(() => this.retries.delete(site));
  }

  queue(turn: Promise<void>): Promise<void> {
    this.queuing++;
    this.settled.ring();
    return turn.finally(() => this.queuing--);
  }

  /** The same `out`, but a call that awaits `ready` counts as waiting for its turn, and not for the real world. */
  queuingForRoom<Out extends { ready(): Promise<void> }>(out: Out, others: Partial<Out> = {}): Out {
    const own = { ...others, ready: () => this.queue(out.ready()) } as Partial<Out>;
    return new Proxy(out, {
      get(_, name) {
        const member: unknown = own[name as keyof Out] ?? out[name as keyof Out];
        return typeof member === 'function' ? (member.bind(out) as unknown) : member;
      },
    });
  }

  private record(error: unknown, site: CallSite): void {
    this.lastThrow = { error };
    this.newThrow ??= { error };
    this.errors = withError(this.errors, { ...reportOf(error, site), at: this.clock.now(), count: 1 });
  }
}
