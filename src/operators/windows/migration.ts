import type { StateKey } from '../../api/index.js';
import { TupleLists, type Contents, type Timed } from './contents.js';
import { CountWindows } from './count-windows.js';
import { SessionWindows } from './session-windows.js';
import type { TimeWindows } from './time-windows.js';
import type { KeyCodec } from './window-key.js';
import type { WindowState } from './window-state.js';
import type { OperatorState } from '../../toolkit.js';
import type { Windows } from './windows.js';

// What natstorm 0.1.0 kept in the store `window-open`. Each entry had a timer of the same name, but for counts.
interface OldEntry {
  readonly key: { readonly id: string; readonly value: unknown };
}
/** Named `END@KEY`. A key's pane was listed only in the next window that held it. */
interface OldWindow extends OldEntry {
  readonly panes: number[];
}
interface OldSessions extends OldEntry {
  readonly list: { start: number; end: number; pane: string }[];
  readonly closed: number;
}
interface OldCount extends OldEntry {
  readonly seen: number;
  readonly lastTime: number;
  readonly panes: { place: number; time: number }[];
}

/** Moves the open windows that natstorm 0.1.0 stored into today's form. */
export function migrate(
  state: WindowState,
  windows: Windows,
  contents: Contents,
  keys: Pick<KeyCodec, 'encode'>,
): void {
  const open = state.store<string, OldEntry>('open');
  const entries = [...open.keys()].map((name) => {
    const entry = take(open, name);
    state.timers.delete(name);
    return { name, entry, key: keys.encode(entry.key.value) };
  });
  const takePart = partTaker(state, contents);

  if (windows instanceof SessionWindows) {
    if (state.eventTime) windows.assumeGivenUpTo(state.timers.watermark());
    for (const { entry, key } of entries) {
      const { list, closed } = entry as OldSessions;
      for (const { start, end, pane } of list.slice(closed)) windows.adopt(key, start, end, takePart(pane));
    }
  } else if (windows instanceof CountWindows) {
    for (const { entry, key } of entries) {
      const { seen, lastTime, panes } = entry as OldCount;
      const withParts = panes.map((pane) => ({ ...pane, part: takePart(`${pane.place}@${entry.key.id}`) }));
      windows.adopt(key, { seen, lastTime }, withParts);
    }
  } else {
    // If a window had been given for only some keys, those get panes of their own, so that it is not given twice.
    const panes = new Map<string, OperatorState<StateKey, unknown>>();
    for (const { name, entry, key } of entries.sort((a, b) => parseFloat(a.name) - parseFloat(b.name))) {
      const end = parseFloat(name);
      for (const start of (entry as OldWindow).panes) {
        const id = `${start} ${end}`;
        if (!panes.has(id)) panes.set(id, (windows as TimeWindows).addPane(start, end));
        panes.get(id)!.set(key, takePart(`${start}@${entry.key.id}`));
      }
    }
  }
}

/** Gives a function that removes an old pane by its name, and returns it as a part. */
function partTaker(state: WindowState, contents: Contents): (pane: string) => unknown {
  if (!(contents instanceof TupleLists)) return (pane) => take(state.parts<string>('values'), pane);
  const tails = state.store<string, { chunks: number; items: Timed[] }>('tails');
  const chunks = state.store<string, Timed[]>('chunks');
  return (pane) => {
    const tail = take(tails, pane);
    const full = Array.from({ length: tail.chunks }, (_, index) => take(chunks, `${index}#${pane}`));
    let part: unknown;
    for (const [time, tuple] of [...full.flat(), ...tail.items])
      part = (contents as Contents).add(part, time, tuple);
    return part;
  };
}

function take<Value>(store: OperatorState<string, Value>, name: string): Value {
  const value = store.peek(name)!;
  store.delete(name);
  return value;
}
