import { z } from 'zod';

const RECEIPTS_KEPT = 32;

/** A request that has been applied, and its answer. A repeat gets the same answer, and changes nothing. */
export const receiptSchema = z.object({
  id: z.string(),
  run: z.string(),
  action: z.enum(['create', 'update', 'resume', 'none']).optional(),
});
export type Receipt = z.infer<typeof receiptSchema>;

export function receiptFor(id: string, receipts: readonly Receipt[] = []): Receipt | undefined {
  return receipts.find((receipt) => receipt.id === id);
}

export function withReceipt(receipts: readonly Receipt[], receipt: Receipt): Receipt[] {
  return [...receipts, receipt].slice(-RECEIPTS_KEPT);
}
