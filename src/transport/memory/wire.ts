import type { Entry } from '../transport.js';

/** What is crossing a wire. `publish`, `read`, `write` and `flush` go to the server; the rest come back. */
export interface Parcel {
  readonly kind: 'publish' | 'delivery' | 'read' | 'write' | 'flush' | 'reply';
  /** A subject, or `bucket/key` for a store call and its reply. */
  readonly target: string;
  /** The message, in a `publish`. */
  readonly data?: Uint8Array;
}

/** What lies between one connection and the in-memory server: the place for a simulation's faults. */
export interface Wire {
  /** Call `arrive` at once, later, several times or never. */
  carry(parcel: Parcel, arrive: () => void): void;
  /** Called once, on connecting. While the wire is down nothing crosses, and calls fail at once. */
  attach?(setUp: (up: boolean) => void): void;
  /** Chooses what a `get` sees: `current`, or an entry from earlier. */
  read?(bucket: string, key: string, current: Entry | undefined): Entry | undefined;
  /** Told of each write of this connection that a bucket accepts. An erased key has no entry. */
  accepted?(bucket: string, key: string, entry: Entry | undefined): void;
}

export const perfectWire: Wire = { carry: (_parcel, arrive) => arrive() };
