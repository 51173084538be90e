import { counted } from '../../values/quantities.js';
import type { Difference } from './rows.js';

const MAX_ROW_LENGTH = 300;

/** The likely reason for a difference. */
export type Cause = 'locals' | 'variable' | 'tasks' | 'position' | 'error' | 'chance' | 'timing' | 'late';

export interface Finding extends Difference {
  /** False for what differs without any fault, and for what the topology has said that it accepts. */
  readonly failed: boolean;
  /** Where the difference begins: a component, or in a flow perhaps `component.step`. */
  readonly component: string;
  readonly cause: Cause;
  /** The cause and its remedy, in words. */
  readonly message: string;
  /** The sink whose rows differ. There is none if the run did not complete. */
  readonly sink: string | undefined;
  readonly seed: number;
  /** What that seed did, in words. */
  readonly events: readonly string[];
}

/** `replay` says how to run one seed again. */
export function findingLines(finding: Finding, replay: (seed: number) => string): string[] {
  const { failed, component, message, sink, missing, extra, seed, events } = finding;
  const rows = (texts: readonly string[], phrase: (count: string) => string): string[] =>
    texts
      .slice(0, 1)
      .map((text) => (text.length > MAX_ROW_LENGTH ? `${text.slice(0, MAX_ROW_LENGTH)}…` : text))
      .map((text) => `  "${sink}" ${phrase(counted(texts.length, 'row'))}, such as ${text}`);
  return [
    `${failed ? 'FAILED' : 'note:'} ${component} ${message}`,
    ...rows(missing, (count) => `lacks ${count}`),
    ...rows(extra, (count) => `has ${count} too many`),
    ...(failed ? [`  seed ${seed}: ${events.join('; ')}`] : []),
    `  replay it with ${replay(seed)}`,
  ];
}
