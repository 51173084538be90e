import type { StateKey } from '../../api/index.js';
import { OPERATOR_STORES } from '../../toolkit.js';
import type { Timed } from './contents.js';
import { gridOf, type TimeShape, type WindowShape } from './shape.js';
import { KeyCodec } from './window-key.js';

/** One task's stores, as a checkpoint has them. */
export interface StoreReader {
  find(store: string, key: StateKey): { readonly value: unknown } | undefined;
  keys(store: string): Iterable<StateKey>;
}

interface Keys {
  /** Undefined for what cannot be a key of these windows. */
  encode(key: unknown): StateKey | undefined;
  decode(key: StateKey): unknown;
}

type Settings = WindowShape & {
  readonly key: unknown;
  readonly aggregate: boolean;
  readonly format?: number;
};
type TimedPart = { readonly start: number; readonly end: number; readonly part: unknown };

/** Reads open windows out of a checkpoint. Joining the panes of windows that overlap takes code, so it gives each pane. */
export class StoredWindows {
  private panes: { start: number; store: string }[] | undefined;

  private constructor(
    private readonly reader: StoreReader,
    private readonly settings: Settings,
    readonly keys: Keys,
    private readonly resultOf: (value: unknown) => unknown,
  ) {}

  /** Undefined unless they are stored in today's form. `keys` are those of a flow. */
  static of(
    reader: StoreReader,
    keys: Keys | undefined,
    resultOf: (value: unknown) => unknown,
  ): StoredWindows | undefined {
    const stored = reader.find(OPERATOR_STORES.windows, 'windows')?.value;
    const settings = typeof stored === 'string' ? (JSON.parse(stored) as Settings) : undefined;
    return settings?.format
      ? new StoredWindows(reader, settings, keys ?? keysFor(settings.key), resultOf)
      : undefined;
  }

  *allKeys(): Iterable<StateKey> {
    const { reader, settings } = this;
    const stores =
      settings.kind === 'time' ? this.allPanes().map(({ store }) => store) : [`window-${settings.kind}s`];
    for (const store of stores) yield* reader.keys(store);
  }

  /** Undefined if the key has none. */
  of(key: StateKey): { readonly value: unknown } | undefined {
    const windows = this.partsOf(key).map(({ start, end, part }) =>
      this.settings.aggregate
        ? { start, end, value: this.resultOf(part) }
        : { start, end, tuples: this.tuplesOf(part) },
    );
    return windows.length > 0 ? { value: windows } : undefined;
  }

  private partsOf(key: StateKey): TimedPart[] {
    const { settings } = this;
    if (settings.kind === 'time') {
      return this.allPanes().flatMap(({ start, store }) => {
        const part = this.reader.find(store, key)?.value;
        return part === undefined ? [] : { start, end: paneEnd(settings, start), part };
      });
    }
    const withPart = ({ start, end, id }: { start: number; end: number; id: number }): TimedPart => ({
      start,
      end,
      part: this.get('parts', id),
    });
    if (settings.kind === 'session') {
      const sessions = this.get<{ list: Parameters<typeof withPart>[0][]; closed: number }>('sessions', key);
      return sessions?.list.slice(sessions.closed).map(withPart) ?? [];
    }
    const { panes = [], lastTime = 0 } =
      this.get<{ panes: { time: number; id: number }[]; lastTime: number }>('counts', key) ?? {};
    return panes.map(({ time, id }, at) =>
      withPart({ start: time, end: panes[at + 1]?.time ?? lastTime + 1, id }),
    );
  }

  private allPanes(): { start: number; store: string }[] {
    return (this.panes ??= ([...this.reader.keys('window-panes')] as number[])
      .sort((a, b) => a - b)
      .map((start) => ({ start, store: `window-pane-${this.get<number>('panes', start)}` })));
  }

  private tuplesOf(part: unknown): unknown[] {
    const { items, previous } = part as { items: Timed[]; previous?: number };
    const chunks = [items];
    for (let id = previous; id !== undefined;) {
      const chunk = this.get<{ items: Timed[]; previous?: number }>('tuples', id)!;
      chunks.push(chunk.items);
      id = chunk.previous;
    }
    const timed = chunks.reverse().flat();
    return timed.sort((a, b) => a[0] - b[0]).map(([, tuple]) => tuple);
  }

  private get<Value>(store: string, key: StateKey): Value | undefined {
    return this.reader.find(`window-${store}`, key)?.value as Value | undefined;
  }
}

function keysFor(setting: unknown): Keys {
  // A join names the key of each of its inputs, and those are alike.
  const isByInput = typeof setting === 'object' && setting !== null && !Array.isArray(setting);
  const codec = new KeyCodec(isByInput ? Object.values(setting)[0] : setting);
  const fits = (key: unknown): boolean =>
    codec.fields.length === 0 ? key === '' : [key].flat().length === codec.fields.length;
  return { encode: (key) => (fits(key) ? codec.encode(key) : undefined), decode: (key) => codec.decode(key) };
}

function paneEnd(shape: TimeShape, start: number): number {
  const grid = gridOf(shape);
  let end = grid.firstEnd(start);
  while (grid.paneStart(end - 1) > start) end = grid.paneStart(end - 1);
  return end;
}
