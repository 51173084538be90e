export interface Order {
  id: string;
  placedAt: number;
  customer: { name: string; email: string; address: { street: string; city: string; postcode: string } };
  items: { sku: string; title: string; price: number; gift: boolean; quantity: number }[];
}

export type Payload = string | Order;

/** With a tuple's two numbers, 100 bytes. */
export function text(mark: number): string {
  return Buffer.from('x'.repeat(83) + String.fromCharCode(48 + mark)).toString();
}

/** About 1 kB as JSON. */
export function order(mark: number): Order {
  return {
    id: `order-${1_000_000 + mark}`,
    placedAt: 1_700_000_000_000 + mark,
    customer: {
      name: `Customer number ${mark}`,
      email: `customer-${mark}@example.com`,
      address: { street: `${mark} Long Meadow Road`, city: 'Springfield', postcode: `AB${mark} 9ZZ` },
    },
    items: Array.from({ length: 8 }, (_, item) => ({
      sku: `SKU-${10_000 + item}`,
      title: `An article of the kind ${item}`,
      price: 9.99 + item,
      gift: item % 2 === 0,
      quantity: mark,
    })),
  };
}

export function markOf(payload: Payload): number {
  return typeof payload === 'string' ? payload.charCodeAt(83) - 48 : payload.items[7]!.quantity;
}
