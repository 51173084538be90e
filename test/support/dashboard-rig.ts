import { setTimeout as pause } from 'node:timers/promises';
import { bolt, spout, topology } from 'natstorm';
import { Client } from '../../src/client/client.js';
import { startLocalCluster } from '../../src/local/local-cluster.js';
import { Definitions } from '../../src/local/testing/definitions.js';
import { silentLog } from '../../src/platform/log.js';
import { systemPlatform } from '../../src/platform/platform.js';

export const TOKEN = 'a-token-for-the-tests';
export const MARKUP = '<img src=x onerror="window.ran=1"><b id="made">bold</b>';
export const SECRET_ARGS = { db: 'postgres://app:hunter2@db/shop', apiKey: 'hunter2', note: MARKUP };

const orders = spout({
  fields: ['n', 'text'],
  open: (task) => ({ n: task.position ?? 0 }),
  nextTuple: (out, self) => out.emit({ n: self.n++, text: MARKUP }),
  position: ({ n }) => n,
});

const check = bolt({
  fields: ['n', 'text'],
  prepare: ({ metrics }) => ({ metrics, threw: false }),
  execute(order, out, self) {
    self.metrics.counter('checked').add();
    self.metrics.histogram('amount').observe(3);
    if (order.n === 0) return out.reject(`refused ${MARKUP}`);
    if (self.threw) return out.emit(order);
    self.threw = true;
    throw new Error(`broke on ${MARKUP} at ${SECRET_ARGS.db}`);
  },
});

/** orders → check → ship. `check` rejects one tuple and throws once; `ship` is the bottleneck. */
const shop = (name: string) =>
  topology(name, (t) => {
    const checked = t.bolt('check', check, { inputs: [t.spout('orders', orders).shuffle()], tasks: 2 });
    t.bolt('ship', bolt({ execute: () => pause(20) }), { inputs: [checked.shuffle()] });
  });

/** A cluster in this process, in real time. */
export async function startDashboardRig() {
  const definitions = new Definitions();
  const local = await startLocalCluster(systemPlatform(silentLog), definitions, {});
  const client = new Client(local.cluster);
  const submit = (definition, args = {}) => client.submitBundle(definitions.bundle(definition, args));
  return {
    client,
    cluster: local.cluster,
    submit,
    submitShop: (name: string) => submit(shop(name), SECRET_ARGS),
    stop: () => local.stop(),
  };
}
