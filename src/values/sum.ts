export function sum<Item>(items: Iterable<Item>, pick: (item: Item) => number = Number): number {
  let total = 0;
  for (const item of items) total += pick(item);
  return total;
}
