import { expect, onTestFinished, test } from 'vitest';
import { startNatsCluster } from '../../support/nats-server.js';
import { bytes, eventually, text } from '../contract.js';
import { bareClient, dial } from './fixtures.js';

test.each(['kill', 'freeze'])(
  'a client told of one server carries on after a %s of that server, its leader',
  async (harm) => {
    const cluster = await startNatsCluster();
    onTestFinished(() => cluster.stop());
    const opener = await dial(cluster.urls);
    expect(opener.clustered).toBe(true);
    await opener.keyValue('b');
    await (await opener.objectStore('o')).put('object', bytes('whole'));

    const { streams } = await (await bareClient(cluster.urls[0])).jetstreamManager();
    const [bucketInfo, objectsInfo] = [await streams.info('KV_b'), await streams.info('OBJ_o')];
    expect([bucketInfo.config.num_replicas, objectsInfo.config.num_replicas]).toEqual([3, 3]);
    const leader = cluster.servers[Number(bucketInfo.cluster.leader.slice(1))];
    const transport = await dial(leader.url);
    const [bucket, objects] = [await transport.keyValue('b'), await transport.objectStore('o')];
    const revision = await bucket.put('k', bytes('v'));

    await leader[harm]();
    await eventually(async () => expect((await bucket.get('k')).revision).toBe(revision));
    await eventually(() => bucket.compareAndSet('k', bytes('w'), revision));
    await eventually(async () => expect(text((await bucket.get('k')).value)).toBe('w'));
    expect(text(await eventually(() => objects.get('object')))).toBe('whole');
    expect(await (await transport.keyValue('b')).keys('>')).toEqual(['k']);
  },
);
