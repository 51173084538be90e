import {
  closeSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  rmSync,
  statSync,
  writeSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { linesOf } from '../../src/client/log-line.js';
import { LogReader } from '../../src/supervisor/log-reader.js';
import { LogFile, ROTATION_BYTES } from '../../src/worker/logs/log-file.js';
import { range } from '../support/local-rig.js';

/** A slot's log, with numbered lines of 4 KiB: some 2000 fill a file. */
function slot() {
  const folder = mkdtempSync(join(tmpdir(), 'natstorm-logs-'));
  mkdirSync(join(folder, 'top'));
  const path = join(folder, 'top', 'slot-0.log');
  const fd = openSync(path, 'a');
  onTestFinished(() => (closeSync(fd), rmSync(folder, { recursive: true })));
  const file = new LogFile(path, fd, new Int32Array(new SharedArrayBuffer(4)));
  const clock = { skew: 0, now: () => Date.now() + clock.skew };
  const reader = new LogReader(folder, clock);
  let written = 0;
  let from = { head: 0, offset: 0 };
  const read = async () => {
    const lines = [];
    for (let more = true; more;) {
      const chunk = await reader.read('top', 0, from);
      lines.push(...linesOf(chunk, { topology: 'top', worker: 'a:0' }));
      ({ more, next: from } = chunk);
    }
    return lines;
  };
  return {
    clock,
    file,
    read,
    raw: (text: string) => writeSync(fd, text),
    bytes: () =>
      readdirSync(join(folder, 'top')).reduce(
        (sum, name) => sum + statSync(join(folder, 'top', name)).size,
        0,
      ),
    write(count: number) {
      for (const _ of range(count))
        file.write(`${JSON.stringify({ level: 30, time: 5, n: written++, msg: 'é '.repeat(1350) })}\n`);
    },
    numbers: async () => (await read()).flatMap(({ details }) => details.n ?? []),
    seek: async (lines: number) => void (from = (await reader.slots('top', lines))[0].start),
  };
}

test('a follower gets every line once across rotations, and the slot stays under its cap', async () => {
  const log = slot();
  const numbers = [];
  for (const _ of range(4)) {
    log.write(1500);
    expect(log.bytes()).toBeLessThanOrEqual(2 * ROTATION_BYTES);
    numbers.push(...(await log.numbers()));
  }
  expect(numbers).toEqual(range(6000));
});

test('two threads that find the file full rotate it once', () => {
  const log = slot();
  log.raw('x'.repeat(ROTATION_BYTES));
  const lock = vi.spyOn(Atomics, 'compareExchange').mockImplementation((...args) => {
    lock.mockRestore();
    log.file.rotateIfFull();
    return Atomics.compareExchange(...args);
  });
  log.file.rotateIfFull();
  expect(log.bytes()).toBeGreaterThan(ROTATION_BYTES);
});

test('a follower that has fallen behind by two files is told so', async () => {
  const log = slot();
  log.write(1);
  await log.read();
  log.write(4500);
  const lines = await log.read();
  expect(lines[0].message).toContain('lines are missing here');
  expect(lines.at(-1).details.n).toBe(4500);
});

test('the last lines are found, in the older file too', async () => {
  const log = slot();
  log.write(2100);
  for (const [lines, first] of [
    [0, 2100],
    [1, 2099],
    [300, 1801],
    [5000, 0],
  ]) {
    await log.seek(lines);
    expect(await log.numbers()).toEqual(range(2100).slice(first));
  }
});

test('other output is kept as text, and a line with no end is read once it has been left so', async () => {
  const log = slot();
  log.raw('{"level":"odd"}\r\nFATAL password=hunter2\n');
  log.write(1);
  log.raw('last wor');
  log.clock.skew = -60_000;
  expect(await log.read()).toMatchObject([
    { level: 'output', at: 5, message: '{"level":"odd"}' },
    { level: 'output', at: 5, message: 'FATAL password=***' },
    { level: 'info', at: 5 },
  ]);
  log.clock.skew = 2000;
  expect(await log.read()).toMatchObject([{ level: 'output', message: 'last wor' }]);
});
