import { excerptOf, messageOf } from '../../toolkit.js';
import type { Output } from '../../api/index.js';

/**
 * Makes a dead letter of a window. Lists of tuples that are too long for one are halved until they fit, and each
 * letter has the window's bounds. Of a single value that is too large, only an excerpt can be kept.
 */
export function rejectWindow(
  out: Pick<Output, 'reject'>,
  reason: string,
  bounds: Record<string, unknown>,
  contents: Record<string, unknown>,
): void {
  try {
    out.reject(reason, { ...bounds, ...contents });
  } catch (error) {
    const items = Object.entries(contents).flatMap(([name, list]) =>
      Array.isArray(list) ? list.map((item: unknown) => ({ name, item })) : [],
    );
    if (items.length < 2) {
      const excerpt = excerptOf(contents);
      return out.reject(`${reason} (only an excerpt is kept: ${messageOf(error)})`, { ...bounds, excerpt });
    }
    const middle = items.length >> 1;
    for (const half of [items.slice(0, middle), items.slice(middle)]) {
      const lists = Object.fromEntries(Object.keys(contents).map((name) => [name, [] as unknown[]]));
      for (const { name, item } of half) lists[name]!.push(item);
      rejectWindow(out, reason, bounds, lists);
    }
  }
}
