import { bolt } from 'natstorm';
import { range, type LocalRig } from '../../support/local-rig.js';

/** Counts its tuples by `n % keys`, passes each on with its count, and then calls `after`. */
export function counter({ keys = 1, inPlace = false, after = (_n, _out) => {}, ...settings } = {}) {
  return bolt({
    fields: ['n', 'count'],
    stateful: true,
    prepare: (task) => task.state('counts'),
    execute({ n }, out, counts) {
      const key = n % keys;
      if (!counts.has(key)) counts.set(key, inPlace ? { count: 0 } : 0);
      if (inPlace) counts.get(key).count++;
      else counts.set(key, counts.get(key) + 1);
      out.emit({ n, count: inPlace ? counts.get(key).count : counts.get(key) });
      return after(n, out);
    },
    ...settings,
  });
}

/** What a `counter` with one key gives for these numbers. */
export function counted(numbers: number[] | number) {
  return (Array.isArray(numbers) ? numbers : range(numbers)).map((n, at) => ({ n, count: at + 1 }));
}

/** A sink that writes each batch once, after `before` has let it. */
export function table({ before = (_batch) => {}, ...settings } = {}) {
  const rows = [];
  const written = new Set<string>();
  async function commit(batch) {
    await before(batch);
    if (written.has(JSON.stringify(batch.id))) return;
    written.add(JSON.stringify(batch.id));
    for (const tuple of batch.tuples) rows.push(tuple);
  }
  return { rows, bolt: bolt({ commit, ...settings }) };
}

/** The spout, taking 10 ms for each call, so that its tuples span checkpoints. */
export function paced(rig: LocalRig, source) {
  return { ...source, nextTuple: (out, self) => rig.sleep(10).then(() => source.nextTuple(out, self)) };
}
