export type Cancel = () => void;

/** All of natstorm's time comes from here, so that a whole cluster can run on a simulated clock. */
export interface Clock {
  /** Epoch milliseconds: for showing to people, never for measuring. */
  now(): number;
  /** Milliseconds from an arbitrary origin; never goes back. */
  monotonic(): number;
  after(ms: number, callback: () => void): Cancel;
  /** Runs the callback once pending I/O has had its turn. */
  soon(callback: () => void): void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, ms);
    return () => clearTimeout(timer);
  },
  soon(callback) {
    setImmediate(callback);
  },
};

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

/** Calls back `ms` after the start, and then `ms` after each call. */
export function every(clock: Clock, ms: number, callback: () => void): Cancel {
  const fire = (): void => {
    cancel = clock.after(ms, fire);
    callback();
  };
  let cancel = clock.after(ms, fire);
  return () => cancel();
}

/** Whether `work` was fulfilled within `ms`. It is left running if not; its rejection passes through. */
export function finishesWithin(clock: Clock, ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => resolve(false));
    work.finally(cancel).then(() => resolve(true), reject);
  });
}
