// Views of pages, counted for each page in sliding windows: the input, and the same work as one plain loop.

export type View = { page: number; user: number; at: number; agent: string };

export const SLIDE_MS = 2000;
export const SLIDES = 5;
const VIEWS_PER_MS = 100;
const AGENT = 'a'.repeat(70);

/** A new page comes every 15 views. Every other view is of one popular page, and the rest are of the 100 newest. */
export function viewAt(n: number): View {
  const scrambled = Math.imul(n + 1, 0x2c1b3c6d) >>> 8;
  const newest = Math.floor(n / 15) + 100;
  const page = n % 2 === 0 ? newest - (newest % 100) : newest - (scrambled % 100);
  return { page, user: scrambled, at: Math.floor(n / VIEWS_PER_MS), agent: AGENT };
}

/** The sum of every page's count in every window, and the number of those counts. */
export function countViews(views: number): { total: number; results: number } {
  const recent: Map<number, number>[] = [];
  const sums = { total: 0, results: 0 };
  function slide(): void {
    const window = new Map<number, number>();
    for (const pane of recent)
      pane.forEach((count, page) => window.set(page, count + (window.get(page) ?? 0)));
    window.forEach((count) => (sums.total += count));
    sums.results += window.size;
    if (recent.unshift(new Map()) > SLIDES) recent.pop();
  }
  for (let n = 0, paneEnd = 0; n < views; n++) {
    const { page, at } = viewAt(n);
    for (; at >= paneEnd; paneEnd += SLIDE_MS) slide();
    recent[0]!.set(page, (recent[0]!.get(page) ?? 0) + 1);
  }
  for (let left = SLIDES; left > 0; left--) slide();
  return sums;
}
