import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { QuotaWriter } from '../../../src/cluster/stores/quota.js';
import { Storage } from '../../../src/cluster/stores/storage.js';
import { silentLog } from '../../../src/platform/log.js';
import { systemPlatform } from '../../../src/platform/platform.js';
import { MemoryServer } from '../../../src/transport/memory/server.js';
import { eventually } from '../../support/cli-process.js';

test('a write is not refused because the one before it was stored, and not yet answered, at the reading', async () => {
  const platform = systemPlatform(silentLog);
  const transport = new MemoryServer(platform).connect(platform);
  const bucket = await transport.keyValue('checkpoints', { maxBytes: 100_000 });
  const storage = new Storage(await transport.keyValue('state'), { checkpoints: bucket });
  const clock = { ...platform.clock, monotonic: () => now };
  const writer = new QuotaWriter(storage, clock, { store: 'checkpoints', bucket, remedy: () => 'make room' });
  let now = 0;
  let answer;
  const put = bucket.put.bind(bucket);
  bucket.put = async (key, value) => {
    const revision = await put(key, value);
    if (key === 'run.a') await new Promise((resolve) => (answer = resolve));
    return revision;
  };
  const letReadingsEnd = async () => {
    for (let turns = 0; turns < 100; turns++) await turn();
  };

  const first = writer.put('run.a', new Uint8Array(50_000));
  await eventually('the first write', () => answer);
  now += 5000;
  // The stale reading has room for this one, and is taken again meanwhile.
  await writer.put('run.b', new Uint8Array(10));
  await letReadingsEnd();
  await Promise.all([first, writer.put('run.c', new Uint8Array(20_000)), letReadingsEnd().then(answer)]);
  await expect(writer.put('run.d', new Uint8Array(20_000))).rejects.toThrow('is full for this topology');
  expect(await bucket.keys('>')).toEqual(['run.a', 'run.b', 'run.c']);
});
