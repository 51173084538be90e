import fs from 'node:fs';
import { join, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { flow } from 'natstorm';
import { csvRows, fileLines } from 'natstorm/files';
import { testTopology } from 'natstorm/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { culpritOf } from '../../../src/api/culprit.js';
import { decode, encode } from '../../../src/transport/codec.js';
import { takePosition } from '../../../src/worker/codec/position.js';
import { eventually } from '../../support/cli-process.js';
import { range, sorted } from '../../support/local-rig.js';
import { emptyFolder, fatalMessage, folder, runTask, stuckMessage } from './file-task.js';

const at = (name) => join(folder, name);
const add = (name, text) => fs.appendFileSync(at(name), text);
const rename = (from, to) => fs.renameSync(at(from), at(to));
const compress = (name) => {
  fs.writeFileSync(at(`${name}.gz`), gzipSync(fs.readFileSync(at(name))));
  const { atime, mtime } = fs.statSync(at(name));
  fs.utimesSync(at(`${name}.gz`), atime, mtime);
};

/** One task on a clock of its own. A crash takes it, and what it has given, back to its last checkpoint. */
class Follower {
  given = [];
  letters = [];
  reports = [];
  /** By name: whether each is said to be caught up. */
  splits = new Map();
  private time = 0;
  private self;
  private saved = { position: undefined, count: 0 };

  constructor(
    private readonly spout,
    private readonly share = { index: 0, count: 1 },
  ) {
    onTestFinished(() => this.close());
  }

  static of(path) {
    return new Follower(fileLines(path, { follow: true })).crash();
  }

  async crash(position = this.saved.position) {
    await this.close();
    this.given.length = this.saved.count;
    this.self = await this.spout.open({
      ...this.share,
      position,
      component: 'lines',
      rate: 1,
      resolvePath: (name) => resolve(folder, name),
      now: () => this.time,
      log: { info() {} },
      metrics: {},
      report: ({ message }) => this.reports.push(message),
    });
    this.splits = new Map(this.spout.splits(this.self).map((name) => [name, false]));
    if (!position) this.checkpoint();
    return this;
  }

  checkpoint() {
    const position = decode(encode(takePosition(this.spout.position(this.self))));
    this.saved = { position, count: this.given.length };
    return position;
  }

  /** Gives what is new, up to `limit` lines. */
  async read({ afterMs = 0, limit = Infinity } = {}) {
    const { given, letters, splits } = this;
    const out = {
      emit: (tuple, { split }) => void (given.push(tuple.line ?? tuple), splits.set(split, false)),
      reject: (reason) => void letters.push(reason),
      caughtUp: (split) => void splits.set(split, true),
      endSplit: (split) => void splits.delete(split),
    };
    const from = given.length;
    this.time += afterMs;
    for (let quiet = 0; quiet < 4 && given.length - from < limit;) {
      const before = given.length + letters.length;
      if (quiet > 0) this.time += 250;
      await this.spout.nextTuple(out, this.self);
      quiet = given.length + letters.length > before ? 0 : quiet + 1;
    }
    return given.slice(from);
  }

  async close() {
    if (this.self) await this.spout.close(this.self);
    this.self = undefined;
  }
}

test('a file is waited for, and a line until it is whole', async () => {
  const task = await Follower.of('app.log');
  expect(await task.read()).toEqual([]);
  add('app.log', 'a\nb');
  expect(await task.read()).toEqual(['a']);
  expect(await task.read({ afterMs: 60_000 })).toEqual([]);
  expect(task.reports).toEqual([expect.stringContaining('end it with a line feed')]);
  add('app.log', 'c\r\nd\n');
  expect(await task.read()).toEqual(['bc', 'd']);
});

test('a rotated file is read on while its writer has it open, and then to its very end', async () => {
  add('app.log.7', 'from before the start\n');
  fs.utimesSync(at('app.log.7'), 1, 1);
  add('app.log', 'a\n');
  const task = await Follower.of('app.log');
  expect(await task.read()).toEqual(['a']);
  rename('app.log', 'app-old.log');
  add('app.log', 'b\n');
  expect(await task.read()).toEqual(['b']);
  add('app-old.log', 'c\nd');
  expect(await task.read()).toEqual(['c']);
  expect(await task.read({ afterMs: 60_000 })).toEqual(['d']);
});

test('a copy is not read while its original has yet to be truncated, but a twin is in the end', async () => {
  add('app.log', 'a\n');
  const task = await Follower.of('*');
  await task.read();
  add('app.log', 'b\n');
  fs.copyFileSync(at('app.log'), at('app.log.1'));
  expect(await task.read()).toEqual(['b']);
  fs.writeFileSync(at('app.log'), 'c\n');
  expect(await task.read({ afterMs: 60_000 })).toEqual(['c']);
  add('app-twin.log', 'c\n');
  expect([await task.read(), await task.read({ afterMs: 60_000 })]).toEqual([[], ['c']]);
});

test('a copy that lacks the last lines is not read again', async () => {
  add('app.log', 'a\n'.repeat(3000));
  const task = await Follower.of('app.log');
  fs.copyFileSync(at('app.log'), at('app.log.1'));
  add('app.log', 'b\n');
  expect(await task.read()).toHaveLength(3001);
  fs.writeFileSync(at('app.log'), 'c\n');
  expect(await task.read({ afterMs: 60_000 })).toEqual(['c']);
});

test('a file with two names is read once', async () => {
  add('app-1.log', 'a\n');
  fs.symlinkSync('app-1.log', at('current.log'));
  const task = await Follower.of('*.log');
  expect([...(await task.read()), ...(await task.read({ afterMs: 60_000 }))]).toEqual(['a']);
});

test('a file that goes unread stops the task, and one that was read does not', async () => {
  add('a.log', 'a\n');
  const task = await Follower.of('*.log');
  await task.read();
  add('b.log', 'b\nc\n');
  fs.rmSync(at('a.log'));
  expect(await task.read({ limit: 1 })).toEqual(['b']);
  task.checkpoint();
  fs.rmSync(at('b.log'));
  await task.crash();
  expect(await stuckMessage(task.read())).toContain('when 2 of its 4 bytes had been read');
  await task.read().catch((error) => culpritOf(error).skip());
  add('d.log', 'd\n');
  expect([await task.read(), task.letters.length, task.splits.size]).toEqual([['d'], 1, 1]);
});

test('a skip of bad lines does not pass to a file that comes after its own has gone', async () => {
  const bad = Buffer.from('caf\xe9\n', 'latin1');
  add('a.log', bad);
  const task = await Follower.of('*.log');
  await task.read().catch((error) => culpritOf(error).skip());
  await task.read();
  fs.rmSync(at('a.log'));
  for (const afterMs of [0, 60_000]) await task.read({ afterMs });
  add('b.log', Buffer.concat([Buffer.from('b'), bad]));
  expect([await stuckMessage(task.read()), task.letters.length]).toEqual([
    expect.stringContaining('b.log'),
    1,
  ]);
});

test('gzip is read as its members come', async () => {
  const member = gzipSync('b\nc\n', { level: 0 });
  add('a.gz', Buffer.concat([gzipSync('a\n'), member.subarray(0, -9)]));
  const task = await Follower.of('a.gz');
  expect(await task.read()).toEqual(['a', 'b']);
  add('a.gz', member.subarray(-9));
  expect(await task.read()).toEqual(['c']);
  add('a.gz', member.subarray(0, 5));
  await task.read();
  expect(await stuckMessage(task.read({ afterMs: 60_000 }))).toContain('cut short');
});

test('CSV is followed a byte at a time, and each file has its header', async () => {
  const task = await new Follower(csvRows('*.csv', { follow: true, fields: ['n', 'text'] })).crash();
  for (const character of 'Title\nn;text\n1;"a\n2;""b"\n') {
    add('a.csv', character);
    await task.read();
  }
  add('b.csv', 'text,n\nc,3\n');
  await task.read();
  expect([task.given, task.letters]).toEqual([
    [
      { n: '1', text: 'a\n2;"b' },
      { n: '3', text: 'c' },
    ],
    [],
  ]);
});

test('a CSV file that is truncated and gets no new header stops the task, unless its columns are listed', async () => {
  add('a.csv', 'name,item\nAnn,pen\n');
  const follower = (options) => new Follower(csvRows('a.csv', { follow: true, ...options })).crash();
  const [found, listed] = [await follower({}), await follower({ header: ['name', 'item'] })];
  await Promise.all([found.read(), listed.read()]);
  fs.copyFileSync(at('a.csv'), at('a.csv.1'));
  fs.writeFileSync(at('a.csv'), 'Cy,pad\nDee,cup\n');
  expect(await stuckMessage(found.read())).toContain(
    'starts with "Cy", "pad", where its header had "name", "item"',
  );
  expect((await listed.read()).map(({ name }) => name)).toEqual(['Cy', 'Dee']);
});

test('a quote that stays open is reported, though its file keeps growing', async () => {
  add('a.csv', 'name,item\nAnn,pen\nBob,"big box\n');
  const task = await new Follower(csvRows('a.csv', { follow: true })).crash();
  for (const n of range(9)) {
    add('a.csv', `${n},ink\n`);
    await task.read({ afterMs: 10_000 });
  }
  expect(task.reports).toEqual([expect.stringMatching(/byte 18 .* close its quote/)]);
});

test('a file holds event time until it has been read', async () => {
  add('a.log', 'a\na\n');
  add('b.log', 'b\n');
  const task = await Follower.of('*.log');
  await task.read({ limit: 1 });
  expect([...task.splits.values()]).toEqual([false, false]);
  await task.read();
  expect([...task.splits.values()]).toEqual([true, true]);
});

test('a backlog of files over the same hours is not late, and its windows fire', async () => {
  const rows = range(3000).map((n) => `${new Date(Date.UTC(2020, 0) + n * 3600).toISOString()}\n`);
  for (const name of ['a.csv', 'b.csv']) add(name, `at\n${rows.join('')}`);
  const counts = [];
  const hourly = flow('hourly', (f) => {
    f.from('rows', csvRows('*.csv', { follow: true }))
      .eventTime(({ at }) => at, { lag: 0 })
      .keyBy(() => 'all')
      .window({ length: '1h' })
      .aggregate('hours', (a) => ({ rows: a.count() }))
      .tap(({ rows }) => void counts.push(rows));
  });
  const run = await testTopology(hourly, { folder });
  onTestFinished(() => run.stop());
  await eventually('two hours', async () => (await run.advance('200ms'), counts.length >= 2));
  expect([counts, await run.deadLetters()]).toEqual([[2000, 2000], []]);
});

test('files that the position has no room for wait until others are removed', async () => {
  for (const n of range(60)) add(`${n}.log`, `${n}\n`);
  // Each of many tasks has little room.
  const task = await new Follower(fileLines('*.log', { follow: true }), { index: 0, count: 128 }).crash();
  const first = await task.read();
  expect(task.reports).toEqual([expect.stringContaining('all that its position holds')]);
  // How many fit depends on how well their inode numbers and times pack.
  const all = [];
  for (let some = first; some.length > 0; some = await task.read()) {
    for (const n of some) fs.rmSync(at(`${n}.log`));
    all.push(...some);
  }
  expect(sorted(all.map(Number))).toEqual(range(60));
});

describe('more files than a position lists', () => {
  // Each of so many tasks has room for a dozen, and the first one has each file's first line.
  const crowded = (path) => new Follower(fileLines(path, { follow: true }), { index: 0, count: 256 }).crash();
  const all = range(40).map(String);
  async function settle(task) {
    for (let pass = 0; pass < 5; pass++) await task.read({ afterMs: 60_000 });
    return task.given.toSorted((a, b) => parseInt(a) - parseInt(b));
  }
  async function started(path = '*.log', pack = (text) => text) {
    for (const n of range(40)) {
      add(`${n}.log`, pack(`${n}\n`));
      fs.utimesSync(at(`${n}.log`), 1000 + n, 1000 + n);
    }
    fs.writeFileSync(at('empty.log'), pack(''));
    fs.utimesSync(at('empty.log'), 1, 1);
    const task = await crowded(path);
    expect(task.splits.has(at(path))).toBe(true);
    expect(await settle(task)).toEqual(all);
    expect([task.splits.has(at(path)), task.splits.size < 20]).toEqual([false, true]);
    expect(task.checkpoint().retired[0]).toBeGreaterThan(20);
    return task;
  }

  test.each([
    ['text', (text) => text],
    ['gzip', gzipSync],
  ])('are each read once through a crash, and read on if they grow: %s', async (_, pack) => {
    const task = await started('*.log', pack);
    await task.crash();
    add('40.log', pack('40\n'));
    expect(await settle(task)).toEqual([...all, '40']);
    for (const n of all) add(`${n}.log`, pack(`${n}b\n`));
    expect(await settle(task)).toEqual([...all.flatMap((n) => [n, `${n}b`]), '40']);
    task.checkpoint();
    expect([(await settle(await task.crash())).length, task.letters]).toEqual([81, []]);
  });

  test('may be renamed, compressed and deleted, and an old file that arrives is new', async () => {
    const task = await started('*');
    for (const n of all) compress(`${n}.log`);
    await task.read();
    for (const n of all) fs.rmSync(at(`${n}.log`));
    expect(await settle(task)).toEqual(all);
    for (const n of all.slice(0, 20)) fs.rmSync(at(`${n}.log.gz`));
    for (const n of all.slice(20)) rename(`${n}.log.gz`, `done-${n}.gz`);
    add('40.log', '40\n');
    fs.utimesSync(at('40.log'), 5, 5);
    expect(await settle(task)).toEqual([...all, '40']);
    task.checkpoint();
    expect([await settle(await task.crash()), task.letters]).toEqual([[...all, '40'], []]);
  });

  test('are told from an old file that arrives before a restart, once that is touched', async () => {
    const task = await started();
    add('40.log', '40\n');
    fs.utimesSync(at('40.log'), 5, 5);
    expect(await stuckMessage((await task.crash()).read())).toContain('touch any that is new');
    fs.utimesSync(at('40.log'), 5000, 5000);
    expect([await settle(task), task.letters]).toEqual([[...all, '40'], []]);
  });

  test('stop the task if they have changed before a restart, until that is undone or skipped', async () => {
    const task = await started();
    rename('3.log', '3.away');
    expect(await stuckMessage((await task.crash()).read())).toContain('are not the same');
    rename('3.away', '3.log');
    expect(await task.read()).toEqual([]);
    fs.rmSync(at('3.log'));
    add('40.log', '40\n');
    await (await task.crash()).read().catch((error) => culpritOf(error).skip());
    expect([await settle(task), task.letters.length]).toEqual([[...all, '40'], 1]);
  });
});

test('a folder, and a position of other input, are refused', async () => {
  add('a.log', 'a\n');
  const task = await Follower.of('a.log');
  const { position } = await runTask(fileLines('a.log'));
  await expect(runTask(fileLines('a.log'), { position: task.checkpoint() })).rejects.toThrow('with follow');
  await expect((await Follower.of('b.log')).crash(task.checkpoint())).rejects.toThrow('other input');
  await expect(task.crash(position)).rejects.toThrow('without follow');
  expect(await fatalMessage(Follower.of('.'))).toContain('it is a folder');
});

test('each line is given once, whatever the order of writes, rotations, checkpoints and crashes', async () => {
  const step = fc.constantFrom(
    ...['write', 'write', 'write much', 'rename', 'copy', 'compress', 'read', 'read one', 'save', 'crash'],
  );
  const cases = fc.record({
    steps: fc.array(step, { minLength: 10, maxLength: 25 }),
    pattern: fc.constantFrom('app.log', 'app.log*'),
    count: fc.integer({ min: 1, max: 2 }),
  });
  const property = fc.asyncProperty(cases, async ({ steps, pattern, count }) => {
    emptyFolder();
    add('app.log', '');
    const spout = fileLines(pattern, { follow: true });
    const tasks = await Promise.all(
      range(count).map((index) => new Follower(spout, { index, count }).crash()),
    );
    const all = (act) => Promise.all(tasks.map(act));
    let written = 0;
    // A line is left half written, and ended before a rotation.
    let rest = '';
    const write = (lines) => {
      const text =
        rest +
        range(lines)
          .map(() => `${written++} ${'x'.repeat(200)}\n`)
          .join('');
      rest = lines > 0 ? text.slice(-3) : '';
      add('app.log', text.slice(0, text.length - rest.length));
    };
    const shift = () => {
      write(0);
      for (let n = steps.length; n > 0; n--)
        for (const end of ['', '.gz'])
          if (fs.existsSync(at(`app.log.${n}${end}`))) rename(`app.log.${n}${end}`, `app.log.${n + 1}${end}`);
    };
    const actions = {
      write: () => write(2),
      'write much': () => write(30),
      rename: () => (shift(), rename('app.log', 'app.log.1'), add('app.log', '')),
      async copy() {
        shift();
        fs.copyFileSync(at('app.log'), at('app.log.1'));
        await all((task) => task.read({ limit: 2 }));
        fs.truncateSync(at('app.log'));
      },
      async compress() {
        if (!fs.existsSync(at('app.log.1'))) return;
        compress('app.log.1');
        await all((task) => task.read({ limit: 2 }));
        fs.rmSync(at('app.log.1'));
      },
      read: () => all((task) => task.read()),
      'read one': () => all((task) => task.read({ limit: 1 })),
      save: () => all((task) => task.checkpoint()),
      crash: () => all((task) => task.crash()),
    };
    for (const name of steps) await actions[name]();
    write(0);
    await all(async (task) => (await task.read(), await task.read({ afterMs: 60_000 }), task.close()));
    const given = tasks.flatMap((task) => task.given);
    expect(given.filter((line) => !/^\d+ x{200}$/.test(line))).toEqual([]);
    expect(sorted(given.map((line) => parseInt(line)))).toEqual(range(written));
    expect(tasks.flatMap((task) => task.letters)).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 10) });
});
