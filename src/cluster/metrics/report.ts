import { diagnose, type Finding } from './diagnosis.js';
import { measure } from './measure.js';
import type { Measurements } from './measurements.js';
import { adviseScaling, type ScalingAdvice } from './scaling-advice.js';
import type { Totals } from './totals.js';
import { diagnoseTime } from './time-diagnosis.js';

export interface MetricsReport extends Measurements {
  readonly findings: readonly Finding[];
  readonly scaling: ScalingAdvice;
}

/** What happened between two readings, and what to make of it. */
export function metricsBetween(earlier: Totals, later: Totals): MetricsReport {
  const measured = measure(earlier, later);
  return {
    ...measured,
    findings: [...diagnose(measured), ...diagnoseTime(measured)],
    scaling: adviseScaling(measured, later),
  };
}
