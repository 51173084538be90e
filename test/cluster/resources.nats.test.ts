import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { GB, MB } from '../../src/values/size.js';
import { defaultWorkerMemory } from '../../src/supervisor/worker-memory.js';
import { LeakRig } from '../leaks/leak-rig.js';
import { eventually } from '../support/cli-process.js';
import type { RealCluster } from '../support/real-cluster.js';

let rig: LeakRig;
let cluster: RealCluster;

beforeAll(async () => {
  rig = await LeakRig.start(
    '--worker-memory',
    '320MB',
    '--cpu',
    '1.5',
    '--memory',
    '2GB',
    '--tag',
    'roomy,ssd',
  );
  cluster = rig.cluster;
});
afterAll(() => cluster?.stop());

async function errorsOfGlutton(name: string, args: Record<string, string>, expected = 0) {
  const { client, folder } = cluster;
  await client.submit({
    file: 'test/cluster/fixtures/glutton.ts',
    name,
    args: { marker: join(folder, name), ...args },
  });
  await client.wait(name);
  // The supervisor reports a death in its own time.
  const errors = await eventually('the errors', async () => {
    const errors = await client.errors(name);
    return errors.length >= expected && errors;
  });
  await client.kill(name);
  return errors;
}

test('a supervisor shows what it offers', async () => {
  expect(await cluster.run('cluster')).toMatch(/\ns1 .* 0 of 1\.5 +0 MB of 2 GB +roomy,ssd/);
});

test.each([
  // Either limit may be met first.
  [
    'heap',
    /^the worker ran out of memory, as its (JavaScript heap was full|process grew too large); its limit is 320 MB/,
  ],
  ['buffers', /^the worker ran out of memory, as its process grew too large; its limit is 320 MB/],
])('a worker that hoards %s is restarted, and the error says why', async (food, message) => {
  expect(await errorsOfGlutton(food, { food }, 1)).toMatchObject([
    { message: expect.stringMatching(message), crashed: true },
  ]);
});

test('a worker may have the memory that its executors ask for', async () => {
  expect(await errorsOfGlutton('asked', { food: 'buffers', memory: '512MB' })).toEqual([]);
});

test('the default limit is a slot’s share of the host, and enough to work in', () => {
  expect([defaultWorkerMemory(10 * GB, 4), defaultWorkerMemory(GB, 100)]).toEqual([2304 * MB, 512 * MB]);
});

test('submits and kills leave nothing on the disk or in JetStream', async () => {
  for (let n = 0; n < 3; n++) await rig.cycle(n);
  expect(rig.peakFiles).toBeGreaterThan(rig.atStart.files);
  // Heartbeats take seconds to expire, which `npm run leaks` waits for.
  await rig.untilSwept('KV_natstorm-default-heartbeats');
});
