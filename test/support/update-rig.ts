import { bolt, spout, topology } from 'natstorm';
import { LocalRig, NAME, range } from './local-rig.js';

/** Shares the numbers below `gate.upTo` among its tasks, and ends there once `gate.end` is set. */
export function gated(gate: { upTo: number; end?: boolean }) {
  return spout({
    fields: ['n', 'key'],
    open: (task) => ({ next: task.position ?? task.index, step: task.count }),
    nextTuple(out, self) {
      if (self.next >= gate.upTo) return gate.end ? out.end() : undefined;
      out.emit({ n: self.next, key: self.next % 5 });
      self.next += self.step;
    },
    position: (self) => self.next,
  });
}

/** Keeps, by key, each number that it gets with the version of the code that got it. */
export function keeper(version: string, { before = (_n) => {}, ...hooks } = {}) {
  return bolt({
    stateful: true,
    prepare: (task) => task.state('seen'),
    execute({ n, key }, _out, seen) {
      const earlier = seen.get(key) ?? [];
      before(n);
      seen.set(key, [...earlier, [n, version]]);
    },
    ...hooks,
  });
}

/** What `kept` gives when each of these versions got the next so many numbers. */
export function shares(counts: Record<string, number>) {
  return Object.entries(counts)
    .flatMap(([version, count]) => range(count).map(() => version))
    .map((version, n) => [n, version]);
}

export class UpdateRig extends LocalRig {
  readonly gate = { upTo: 0, end: false };

  /** A gated spout, and a bolt named `keep` that reads it by key. */
  keeping(keep, options = {}, spoutOptions = {}) {
    return (t) => {
      const source = t.spout('source', gated(this.gate), spoutOptions);
      t.bolt('keep', keep, { inputs: [source.byFields('key')], parallelism: 2, ...options });
    };
  }

  bundle(build, { args = {}, ...options } = {}) {
    return this['definitions'].bundle(topology(NAME, build, { workers: 3, ...options }), args);
  }

  update = (build, options?) => this.drive(this.client.updateBundle(this.bundle(build, options)));
  send = (bundle, mode = {}) => this.drive(this.client.submitBundle({ ...bundle, ...mode }));
  dryRun = (bundle, mode = {}) => this.drive(this.client.dryRun({ ...bundle, ...mode }));
  state = (component: string, key?) => this.drive(this.client.state(NAME, component, key));
  list = () => this.drive(this.client.list());
  blobs = () => this.drive(this.cluster.checkpoints.keys('>'));

  /** Lets the spout go this far, and gives checkpoints the time to follow. */
  flow(upTo: number) {
    this.gate.upTo = upTo;
    return this.advance(3000);
  }

  async kept() {
    const { entries } = await this.state('keep');
    return entries.flatMap(({ value }) => value).sort(([a], [b]) => a - b);
  }
}
