import { parentPort, Worker } from 'node:worker_threads';

export interface ThreadPort {
  post(message: unknown): void;
  onMessage(listener: (message: unknown) => void): void;
}

export interface Thread extends ThreadPort {
  /** Resolves when it has ended; to the error, if one ended it. */
  readonly ended: Promise<unknown>;
  end(): void;
}

/** The script reads `setup` as `workerData`. */
export type StartThread = (script: URL, setup: unknown) => Thread;

export const startThread: StartThread = (script, workerData) => {
  const thread = new Worker(script, { workerData });
  return {
    post: (message) => thread.postMessage(message),
    onMessage: (listener) => void thread.on('message', listener),
    ended: new Promise((resolve) => thread.once('error', resolve).once('exit', () => resolve(undefined))),
    end: () => void thread.terminate(),
  };
};

/** Inside a thread: the other end. */
export function portToParent(): ThreadPort {
  const port = parentPort!;
  return {
    post: (message) => port.postMessage(message),
    onMessage: (listener) => void port.on('message', listener),
  };
}
