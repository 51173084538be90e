import { digestOf } from '../bundle/format.js';
import type { SubmitMode, TopologyBundle } from '../client/submit-request.js';
import type { Release } from '../cluster/stores/releases.js';

const ID_LENGTH = 16;
const SPENT_KEPT = 100;

/** What a replica was started with. */
export interface ServedCode extends TopologyBundle, Pick<SubmitMode, 'rewind' | 'dropState' | 'from'> {
  /** Tells this code from any other. It covers the bundle and the version of natstorm that runs it. */
  readonly fingerprint: string;
  /** Makes a new release of code that the cluster has seen before. */
  readonly revision?: string | undefined;
}

type OneOffs = Pick<ServedCode, 'rewind' | 'dropState' | 'from'>;
const NO_ONE_OFFS: OneOffs = { from: undefined, rewind: undefined, dropState: undefined };

/** The same for identical replicas, in whichever order their flags were given. */
export function identify(code: ServedCode): string {
  const { fingerprint, revision = '', graph, args = {} } = code;
  const pairs = Object.entries(args).sort(([a], [b]) => (a < b ? -1 : 1));
  const text = JSON.stringify([fingerprint, revision, graph, pairs, resetsOf(code).sort()]);
  return digestOf(Buffer.from(text)).slice(0, ID_LENGTH);
}

/**
 * Which of a replica's one-off options go with its request, and what its release has to remember of them. They stay
 * in a manifest, or come back with a rollback, long after they have done their work. A job that was submitted has no release.
 */
export function oneOffsOf(
  code: ServedCode,
  job: { readonly release: Release | undefined } | undefined,
): { readonly options: OneOffs } & Pick<Release, 'resets' | 'spent'> {
  const running = job?.release;
  const resets = resetsOf(code);
  const digest = identify({ ...code, revision: undefined });
  const before = running?.spent ?? [];
  const isRollback = before.includes(digest);
  const spent = isRollback || resets.length === 0 ? before : [...before, digest].slice(-SPENT_KEPT);
  const unused = (flag: string, names: readonly string[] = []): string[] | undefined => {
    const left = names.filter((name) => !running?.resets?.includes(`${flag} ${name}`));
    return left.length > 0 ? left : undefined;
  };
  const from = job ? undefined : code.from;
  // A new run with no savepoint has nothing to reset.
  if (isRollback || (!job && from === undefined)) return { options: NO_ONE_OFFS, resets, spent };
  const options = {
    from,
    rewind: unused('--rewind', code.rewind),
    dropState: unused('--drop-state', code.dropState),
  };
  return { options, resets, spent };
}

function resetsOf({ rewind = [], dropState = [] }: ServedCode): string[] {
  return [...rewind.map((name) => `--rewind ${name}`), ...dropState.map((name) => `--drop-state ${name}`)];
}
