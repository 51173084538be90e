import { expect, test } from 'vitest';
import { AuditedStream } from '../chaos/audited-stream.js';
import { onOwnCluster } from './fault-cases.js';

const hostsOf = ({ workers }) => workers.map(({ supervisor }) => supervisor).sort();
const executorsOf = ({ components }) =>
  Object.fromEntries(components.map(({ name, executors }) => [name, executors]));

test.concurrent('rebalance repeats nothing and keeps each key on its task, even if Nimbus dies halfway', () =>
  onOwnCluster({}, async (cluster) => {
    const stream = await AuditedStream.start(cluster);
    await cluster.run('rebalance', stream.name, '--workers', '3', '--parallelism', 'sink=4');
    const grown = await stream.settled();
    expect([grown.workers.length, executorsOf(grown)]).toEqual([3, { numbers: 2, relay: 2, sink: 4 }]);
    await expect(cluster.client.rebalance(stream.name, { parallelism: { sink: 5 } })).rejects.toThrow(
      /more executors/,
    );

    // The drain cannot end while the relay fails, so Nimbus dies in the middle of it.
    stream.trouble({ kind: 'fail', oneIn: 1 });
    await stream.status('to be stuck', ({ stuck }) => stuck.length > 0);
    const rebalanced = cluster.client.rebalance(stream.name, {
      workers: 2,
      parallelism: { relay: 4, sink: 1 },
    });
    await stream.status('to be rebalancing', ({ status }) => status === 'rebalancing');
    await cluster.nimbuses[0].restart();
    stream.trouble(undefined);
    const shrunk = await rebalanced;
    expect([shrunk.workers.length, executorsOf(shrunk)]).toEqual([2, { numbers: 2, relay: 4, sink: 1 }]);
    await stream.audit({ once: true });
  }),
);

test.concurrent('a host that returns takes up the work that waited for it', () =>
  onOwnCluster({ supervisors: 1 }, async (cluster) => {
    const stream = await AuditedStream.start(cluster);
    await cluster.killHost('s1');
    await stream.status('to wait for slots', ({ status }) => status === 'waiting');
    await cluster.supervisors.get('s1').restart();
    expect(hostsOf(await stream.settled())).toEqual(['s1', 's1']);
    await stream.audit();
  }),
);
