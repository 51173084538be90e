import { useEffect, useState } from 'preact/hooks';
import { request, type RequestError } from './requests.js';

export interface Polled<T> {
  /** The last answer. It stays while later requests fail. */
  readonly value?: T | undefined;
  readonly error?: RequestError | undefined;
}

/** Reads a path again and again while the page can be seen. A new `query` keeps the old answer until its own comes. */
export function usePoll<T>(path: string | undefined, everyMs: number, query = ''): Polled<T> {
  const [polled, setPolled] = useState<Polled<T> & { path?: string | undefined }>({});
  useEffect(() => {
    if (path === undefined) return;
    let wanted = true;
    let timer: number | undefined;
    const poll = async (): Promise<void> => {
      if (!document.hidden) {
        const news = await request<T>(path + query).then(
          (value): Polled<T> => ({ value, error: undefined }),
          (error: RequestError) => ({ error }),
        );
        if (wanted) setPolled((last) => ({ ...(last.path === path && last), ...news, path }));
      }
      if (wanted) timer = window.setTimeout(() => void poll(), everyMs);
    };
    void poll();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [path, everyMs, query]);
  return polled.path === path ? polled : {};
}
