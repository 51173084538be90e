import type { Cluster } from '../cluster/cluster.js';
import type { Action, CodeRequest, Forecast, StartingPoint } from '../cluster/messages/nimbus.js';
import type { DroppedState } from '../cluster/stores/manifest.js';
import { CommandError } from './errors.js';
import type { WaitOptions } from './follow.js';
import { askNimbus } from './nimbus-request.js';
import { withSavepoint, type SavepointContents } from './savepoint-file.js';
import { startingPointOf, storeSavepoint } from './savepoint.js';
import {
  forecastStores,
  readStoredState,
  resolveDrops,
  type StoredState,
  type StoreForecast,
} from './state-forecast.js';
import { sendable, submitRequest, type SubmitMode, type TopologyBundle } from './submit-request.js';

type Code = TopologyBundle & SubmitMode & WaitOptions;
type Command = CodeRequest['type'];

export interface DryRun {
  readonly action: Action;
  /** What would become of each store that has entries. */
  readonly state: readonly StoreForecast[];
}

/** The request that submits or updates to this code. A savepoint is stored first, unless the request would be refused. */
export async function prepareRequest(cluster: Cluster, type: Command, code: Code): Promise<CodeRequest> {
  if (code.from === undefined) {
    const stored = code.dropState?.length ? await readStoredState(cluster, code.name) : undefined;
    return requestFor(cluster, type, code, stored);
  }
  return withSavepoint(code.from, async (savepoint) => {
    const from = startingPointOf(savepoint.contents, cluster.random.id());
    const request = await requestFor(cluster, type, code, stateIn(savepoint.contents), from);
    await ask(cluster, request, code);
    await storeSavepoint(cluster, savepoint, from.run, code.signal);
    return request;
  });
}

/** Rejects with the refusal, if that is what the command would come to. */
export async function dryRun(cluster: Cluster, type: Command, code: Code): Promise<DryRun> {
  const saved =
    code.from === undefined ? undefined : await withSavepoint(code.from, async ({ contents }) => contents);
  const stored = saved ? stateIn(saved) : await readStoredState(cluster, code.name);
  const from = saved && startingPointOf(saved, cluster.random.id());
  const request = await requestFor(cluster, type, code, stored, from);
  const { action } = await ask(cluster, request, code);
  const goesOn = stored && (from || action === 'update' || action === 'resume');
  const state = goesOn ? forecastStores(stored, request.dropState ?? [], code.rehearsals ?? []) : [];
  return { action, state };
}

function requestFor(
  cluster: Cluster,
  type: Command,
  code: Code,
  stored: StoredState | undefined,
  from?: StartingPoint,
): Promise<CodeRequest> {
  const submit = { ...submitRequest(cluster.random.id(), code), from, dropState: resolved(stored, code) };
  if (type === 'submit') return sendable(cluster, submit);
  const { id, name, args, folder, graph, rewind, dropState, bundle } = submit;
  return sendable(cluster, { type, id, name, args, folder, graph, rewind, dropState, bundle });
}

function ask(cluster: Cluster, request: CodeRequest, { signal }: WaitOptions): Promise<Forecast> {
  return askNimbus(cluster, { ...request, id: cluster.random.id(), dryRun: true }, signal);
}

function stateIn({ graph, manifest }: SavepointContents): StoredState {
  return { graph, stores: manifest.stores };
}

function resolved(stored: StoredState | undefined, { name, dropState }: Code): DroppedState[] | undefined {
  if (!dropState?.length) return undefined;
  if (stored) return resolveDrops(stored, dropState);
  throw new CommandError(`topology "${name}" has no state to drop: leave out --drop-state`);
}
