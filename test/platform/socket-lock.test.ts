import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { takeLock } from '../../src/platform/socket-lock.js';

vi.mock('node:fs/promises', { spy: true });

test('a contender whose socket was cleared away as stale still keeps others out', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'natstorm-lock-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  vi.mocked(readdir).mockImplementationOnce(async () => {
    const names = readdirSync(folder);
    rmSync(join(folder, names[0]));
    return names;
  });
  const lock = await takeLock(folder, () => {});
  onTestFinished(() => lock.release());
  expect(await takeLock(folder, () => {})).toEqual({ heldBy: process.pid });
});

test('contenders that meet again and again do not take each other for the holder', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'natstorm-lock-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ['1.a', '1.b', '1.c', '1.d', '1.e']) {
    vi.mocked(readdir).mockImplementationOnce(async () => {
      const rival = createServer(() => rival.close());
      await once(rival.listen(join(folder, name)), 'listening');
      return readdirSync(folder);
    });
  }
  const lock = await takeLock(folder, () => {});
  expect(lock).not.toHaveProperty('heldBy');
  await lock.release();
});
