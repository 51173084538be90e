/** The stores that operators keep for themselves. Checkpoints hold these names, so they never change. */
export const OPERATOR_STORES = {
  flow: 'flow-operator',
  spans: 'flow-spans',
  times: 'flow-times',
  windows: 'window-settings',
} as const;

/** Such a store holds settings or an index: none of a user's keys, and nothing that a migration changes. */
export function isBookkeeping(store: string): boolean {
  return Object.values<string>(OPERATOR_STORES).includes(store);
}
