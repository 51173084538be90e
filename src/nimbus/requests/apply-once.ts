import { Refusal } from '../../actors/actor-system.js';
import { TopologyError } from '../../values/errors.js';
import type { Action, NimbusRequest } from '../../cluster/messages/nimbus.js';
import { receiptFor, withReceipt, type Receipt } from '../../cluster/stores/receipts.js';
import type { TopologyRecord } from '../../cluster/stores/topology-record.js';
import type { Term } from '../leadership/term.js';

/**
 * Writes a request's change together with a receipt, unless the record has a receipt for that request
 * already. Resolves to the receipt, or to undefined for a dry run or if `change` returns nothing.
 */
export async function applyOnce(
  term: Term,
  request: NimbusRequest,
  action: Action | undefined,
  change: (record: TopologyRecord | undefined) => TopologyRecord | undefined,
): Promise<Receipt | undefined> {
  const { id, name } = request;
  let refusal: Error | undefined;
  let receipt: Receipt | undefined;
  await term.write(name, (current, stored) => {
    refusal = undefined;
    receipt = receiptFor(id, stored?.receipts);
    if (receipt) return undefined;
    try {
      const changed = change(current);
      if (!changed || isDryRun(request)) return changed;
      receipt = { id, run: changed.run, ...(action && { action }) };
      return { ...changed, receipts: withReceipt(stored?.receipts ?? [], receipt) };
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof TopologyError)) throw error;
      refusal = error;
      // Writing it back unchanged proves that the refusal does not rest on a stale read.
      return current;
    }
  });
  if (refusal) throw refusal;
  return receipt;
}

export function isDryRun(request: NimbusRequest): boolean {
  return 'dryRun' in request && request.dryRun === true;
}
