import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import { AuditedStream } from '../audited-stream.js';
import { PAUSE, type Fault } from '../fault.js';

const MB = 1024 * 1024;
/** An unchecked spout would add this much in a second. */
const MOST_GROWTH = 32 * MB;

async function expectFlatMemory(stream: AuditedStream, during: () => Promise<unknown>) {
  const measure = async () => {
    const { workers } = await stream.status('to report its memory', ({ workers }) =>
      workers.every(({ rssBytes }) => rssBytes),
    );
    return workers.map(({ rssBytes }) => rssBytes);
  };
  const before = await measure();
  await during();
  const growth = Math.max(...(await measure()).map((bytes, index) => bytes - before[index]));
  assert(growth < MOST_GROWTH, `a worker grew by ${Math.round(growth / MB)} MB`);
}

export const slowBolt: Fault = {
  name: 'slow-bolt',
  claim: 'a bolt that takes 1 s a tuple behind an endless spout repeats nothing, in flat memory',
  waits: true,
  async run({ cluster, full }) {
    const trouble = { kind: 'slow', ms: 1000 } as const;
    const stream = await AuditedStream.submit(cluster, { trouble, args: { rate: undefined } });
    await stream.flows(4);
    await expectFlatMemory(stream, () => pause(full ? 30_000 : 8000));
    await stream.audit({ once: true, sameWorkers: true });
    return [];
  },
};

export const blockedLoop: Fault = {
  name: 'blocked-loop',
  claim: 'a bolt that blocks its event loop repeats nothing and is not evicted, in flat memory',
  waits: true,
  async run({ cluster, full }) {
    const stream = await AuditedStream.start(cluster);
    await stream.flows(100);
    // Either is longer than the silence after which Nimbus gives a worker up.
    const ms = full ? 20_000 : 8000;
    const at = Date.now();
    await expectFlatMemory(stream, async () => {
      stream.trouble({ kind: 'block', ms });
      await stream.until('to block', () => stream.ledger.events('trouble').length > 0);
      await pause(ms);
    });
    await stream.audit({ once: true, sameWorkers: true });
    return [{ what: `blocked for ${ms / 1000} s, ${PAUSE}`, ms: stream.longestPauseMs(at) }];
  },
};
