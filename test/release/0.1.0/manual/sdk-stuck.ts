import { bolt, stuckOn, type CommitBatch } from 'natstorm';

type Order = { id: number; total: number };

export const stored = new Map<string, Order>();
const putOnce = async (key: string, order: Order) => void stored.set(key, order);

// From the manual:
const save = bolt({
  prepare: () => new Set<string>(),
  async commit({ id, tuples, reject }: CommitBatch<Order>, skipped) {
    for (const [index, order] of tuples.entries()) {
      const key = `${id.run}/${id.task}/${id.checkpoint}/${index}`;
      await putOnce(key, order).catch((error: Error) => {
        if (skipped.has(key)) return reject(index, error.message);
        throw stuckOn(order, error, () => skipped.add(key));
      });
    }
  },
});
// End.

export { save };
