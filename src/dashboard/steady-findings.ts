import type { Finding, MetricsReport } from '../client/index.js';
import { SATURATED } from '../values/quantities.js';
import { BUSY } from './load.js';

/** A finding is shown once it has held for this long, */
const SHOW_AFTER_MS = 4000;
/** and until it has been absent for this long, or the component that was too busy plainly has room. */
const DROP_AFTER_MS = 10_000;

/** What has been found of one component or worker. */
interface Tracked {
  readonly since: number;
  readonly seenAt: number;
  /** The wording that is shown, and when its advice was last given. */
  readonly finding: Finding;
  readonly advisedAt: number;
  /** Whether it was found for its component's own load, and not for a queue, a rate or a worker's event loop. */
  readonly saturated: boolean;
}

/**
 * Bottlenecks and skew are found by thresholds, so under a load that is near one they come and go with each
 * measurement. This shows only those that last. Other findings are facts, and pass as they are.
 */
export class SteadyFindings {
  private readonly tracked = new Map<string, Tracked>();
  private undisturbedSince: number | undefined;

  /** A window with a crash or a move in it says nothing of the topology's pace, so tracking starts again. */
  after(report: MetricsReport): { findings: Finding[]; settling: boolean } {
    const { at, findings, components, steady } = report;
    const undisturbed = steady && !findings.some(({ kind }) => kind === 'silence');
    const isOfLoad = ({ kind, component }: Finding): boolean =>
      (kind === 'bottleneck' || kind === 'skew') &&
      !components.some(({ name, stuck }) => stuck && name === component);
    if (undisturbed) this.track(findings.filter(isOfLoad), report);
    else this.tracked.clear();
    this.undisturbedSince = undisturbed ? (this.undisturbedSince ?? at) : undefined;
    const lasting = [...this.tracked.values()].filter(hasLasted).map(({ finding }) => finding);
    return {
      findings: [...lasting, ...findings.filter((finding) => !isOfLoad(finding))],
      settling: at - (this.undisturbedSince ?? at) < SHOW_AFTER_MS,
    };
  }

  private track(findings: readonly Finding[], { at, components }: MetricsReport): void {
    const busyOf = ({ component }: Finding): number =>
      components.find(({ name }) => name === component)?.busy ?? 0;
    for (const finding of findings) {
      const subject = `${finding.kind} ${finding.component ?? finding.worker}`;
      const last = this.tracked.get(subject);
      const keepsAdvice =
        last &&
        hasLasted(last) &&
        last.finding.advice !== finding.advice &&
        at - last.advisedAt < DROP_AFTER_MS;
      this.tracked.set(
        subject,
        keepsAdvice
          ? { ...last, seenAt: at }
          : {
              since: last?.since ?? at,
              seenAt: at,
              finding,
              advisedAt: at,
              saturated: finding.kind === 'bottleneck' && busyOf(finding) >= SATURATED,
            },
      );
    }
    for (const [subject, one] of this.tracked) {
      const lingers = hasLasted(one) && !(one.saturated && busyOf(one.finding) < BUSY);
      if (at - one.seenAt > (lingers ? DROP_AFTER_MS : 0)) this.tracked.delete(subject);
    }
  }
}

function hasLasted({ since, seenAt }: Tracked): boolean {
  return seenAt - since >= SHOW_AFTER_MS;
}
