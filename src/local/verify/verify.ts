import type { Guarantee } from '../../api/graph.js';
import { counted } from '../../values/quantities.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import { describeReport } from '../../values/report-line.js';
import { checkCount } from '../../values/count.js';
import { TopologyError } from '../../values/errors.js';
import { quoteAll } from '../../values/names.js';
import { openCode, type TopologySource } from './code.js';
import { Diagnosis, Expectation, lostLocals, type Verdict } from './diagnosis.js';
import { findingLines, type Finding } from './findings.js';
import { CLEAN, planSeed, type Fault, type Plan } from './plan.js';
import type { Recording } from './recording.js';
import { tally } from './rows.js';
import { simulate, Unending } from './simulated-run.js';
import { Subject, type VerifyOptions } from './subject.js';

const DEFAULT_SEEDS = 20;
/** Node never frees a module, and each simulated worker loads the topology's anew. */
const MAX_SEEDS = 1000;

export interface SinkReport {
  readonly name: string;
  /** How many rows of the clean run other runs were compared with. */
  readonly rows: number;
  /** `nothing` if a note says that it cannot be compared, or if it is `behind` others and has no rows. */
  readonly comparedBy: 'rows' | 'last value' | 'nothing';
  /** The sinks whose output leads to it. They are not called, so what would come of that output goes unchecked. */
  readonly behind: readonly string[];
}

export interface VerifyReport {
  readonly name: string;
  readonly guarantee: Guarantee;
  /** Whether no finding has `failed`. */
  readonly passed: boolean;
  /** Of the clean run. */
  readonly tuples: number;
  readonly deadLetters: number;
  /** It stops early once there is nothing left to compare. */
  readonly seeds: number;
  readonly crashes: number;
  readonly rebalances: number;
  readonly updates: number;
  readonly sinks: readonly SinkReport[];
  readonly findings: readonly Finding[];
}

/** The topology's output was not the same under faults as in a clean run. */
export class VerifyError extends Error {
  override readonly name = 'VerifyError';

  constructor(readonly report: VerifyReport) {
    super(
      report.findings.flatMap((finding) => findingLines(finding, (seed) => `{ seed: ${seed} }`)).join('\n'),
    );
  }
}

/** Runs a topology under seeded faults, and rejects with a VerifyError if its output then differs from a clean run's. */
export async function verifyTopology(
  source: TopologySource,
  options: VerifyOptions = {},
): Promise<VerifyReport> {
  const report = await verify(source, options, {
    replace: 'give it a list in "spouts"',
    wait: 'raise spoutLimit or waitLimit',
  });
  if (!report.passed) throw new VerifyError(report);
  return report;
}

/** What the caller's user can do about a spout that cannot be verified as it is. */
export interface Remedies {
  readonly replace: string;
  readonly wait: string;
}

export async function verify(
  source: TopologySource,
  options: VerifyOptions,
  remedies: Remedies,
): Promise<VerifyReport> {
  const seeds =
    options.seed === undefined
      ? Array.from(
          { length: checkCount('seeds', options.seeds ?? DEFAULT_SEEDS, MAX_SEEDS) },
          (_, at) => at + 1,
        )
      : [checkCount('the seed', options.seed, 2 ** 31)];
  const code = await openCode(source, options);
  try {
    const subject = new Subject(code, await code.load(), options);
    return await new Verification(subject, await runClean(subject, remedies)).tryAll(seeds);
  } finally {
    code.close();
  }
}

async function runClean(subject: Subject, { replace, wait }: Remedies): Promise<Recording> {
  const refusal = (why: string): Error =>
    new TopologyError(
      `verify needs input that ends, and ${why}: give the spout an end, or ${replace}, or ${wait}`,
    );
  const endless = subject.spouts.find(({ definition }) => definition.finite === false);
  if (endless) throw refusal(`spout "${endless.spec.name}" is endless`);
  // A queue would have lost its messages by the time that it was found to be endless.
  const queue = subject.spouts.find(({ definition }) => definition.ack && definition.finite === undefined);
  if (queue)
    throw new TopologyError(
      `spout "${queue.spec.name}" has an ack hook, which may delete what verify reads: if its input ends and can be read again, give it "finite: true"; otherwise ${replace}`,
    );
  const clean = await simulate(subject, CLEAN).catch((error: unknown) => {
    throw error instanceof Unending ? refusal(error.message) : error;
  });
  if (subject.sinks.some((sink) => clean.rowsOf(sink).length > 0)) return clean;
  throw new TopologyError(
    `there is nothing to compare: ${counted(tuplesOf(clean), 'tuple')} gave ${counted(clean.deadLetters, 'dead letter')}, and no row at any sink (${quoteAll(subject.sinks)}): give input that reaches one`,
  );
}

class Verification {
  private readonly expectations: Map<string, Expectation>;
  /** The sinks that are compared no further, and whether that is since they have failed. */
  private readonly closed = new Map<string, boolean>();
  private readonly findings: Finding[] = [];

  constructor(
    private readonly subject: Subject,
    private readonly clean: Recording,
  ) {
    this.expectations = new Map(
      subject.sinks.map((sink) => [sink, new Expectation(subject, clean, sink, { ignored: [] })]),
    );
  }

  async tryAll(seeds: readonly number[]): Promise<VerifyReport> {
    const { subject, clean, findings } = this;
    const faults: Recording['faults'] = [];
    let tried = 0;
    for (const seed of seeds) {
      subject.options.onSeed?.(seed);
      const plan = planSeed(seed, subject, clean.input);
      const run = await simulate(subject, plan);
      tried++;
      faults.push(...run.faults);
      if (run.failure) this.add(this.failureOf(run.failure), plan, run);
      else for (const sink of subject.sinks) await this.compare(sink, plan, run);
      if (run.failure || this.closed.size === subject.sinks.length) break;
    }
    const count = (kind: Fault['kind']): number => faults.filter((fault) => fault.kind === kind).length;
    return {
      name: subject.name,
      guarantee: subject.guarantee,
      passed: !findings.some(({ failed }) => failed),
      tuples: tuplesOf(clean),
      deadLetters: clean.deadLetters,
      seeds: tried,
      crashes: count('crash'),
      rebalances: count('rebalance'),
      updates: count('update'),
      sinks: [...this.expectations.values()].map((expectation) => this.reportOn(expectation)),
      findings,
    };
  }

  /** A narrower view may leave a difference that has another cause, so it goes on until there is none. */
  private async compare(sink: string, plan: Plan, run: Recording): Promise<void> {
    while (!this.closed.has(sink)) {
      const expectation = this.expectations.get(sink)!;
      const difference = expectation.differenceIn(run);
      if (!difference) return;
      const { finding, view } = await new Diagnosis(expectation, plan, run).verdict();
      if (finding) this.add({ ...finding, ...difference, sink }, plan, run);
      if (view) this.expectations.set(sink, expectation.under(view));
      else this.closed.set(sink, finding!.failed);
    }
  }

  private failureOf(failure: ErrorReport): Required<Verdict>['finding'] {
    const { component = this.subject.name } = failure;
    if (failure.component && !failure.hook && this.subject.built(component).spec.finishes)
      return lostLocals(component, this.clean.changedLocals(component));
    const message = `completes in a clean run, but not under faults: ${describeReport(failure)}`;
    return { failed: true, component, cause: 'error', message };
  }

  private add(finding: Required<Verdict>['finding'] & Partial<Finding>, plan: Plan, run: Recording): void {
    const single = plan.singleTask.length > 0 ? `, and one task for ${quoteAll(plan.singleTask)}` : '';
    const events = [
      counted(plan.workers, 'worker') + single,
      ...run.faults.map(({ description }) => description),
    ];
    this.findings.push({ sink: undefined, missing: [], extra: [], ...finding, seed: plan.seed, events });
  }

  private reportOn({ sink, view }: Expectation): SinkReport {
    const rows = [...tally(this.clean.rowsOf(sink), view).values()].reduce((sum, count) => sum + count, 0);
    const running = view.key !== undefined || this.subject.updatesTo(sink).length > 0;
    const behind = this.subject.sinksBefore(sink);
    const isUnchecked = this.closed.get(sink) === false || (behind.length > 0 && rows === 0);
    return {
      name: sink,
      rows,
      comparedBy: isUnchecked ? 'nothing' : running ? 'last value' : 'rows',
      behind,
    };
  }
}

function tuplesOf({ input }: Recording): number {
  return [...input.values()].reduce((sum, count) => sum + count, 0);
}
