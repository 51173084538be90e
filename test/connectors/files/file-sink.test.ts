import fs from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { csvRows, csvSink, jsonLinesSink } from 'natstorm/files';
import { describe, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { fatalMessage, folder, runTask } from './file-task.js';

const at = (name) => join(folder, name);
const read = (name) => {
  const bytes = fs.readFileSync(at(name));
  return (name.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString();
};
const shown = () =>
  fs
    .readdirSync(folder)
    .filter((name) => !name.startsWith('.'))
    .sort();

/** One task of a sink. `commit` without a checkpoint writes as a topology without checkpoints does. */
async function writer(sink, { run = 'r', clock = { now: 0 }, stopping = new AbortController() } = {}) {
  onTestFinished(() => stopping.abort());
  const self = await sink.prepare({
    index: 0,
    count: 1,
    component: 'write',
    topology: { run },
    resolvePath: at,
    report: expect.unreachable,
    now: () => clock.now,
    signal: stopping.signal,
  });
  const rejected = [];
  const reject = async (index, reason) => void rejected.push([index, reason]);
  return {
    rejected,
    commit: (checkpoint, tuples) =>
      sink.commit({ id: checkpoint && { run, task: 'write/0', checkpoint }, tuples, reject }, self),
    crash: () => stopping.abort(),
    close: () => sink.cleanup(self),
  };
}

/** Leaves a file, and the notes beside it, as a crash would when `size` bytes of its last write were in it. */
function tear(path, notes, whole, start, size) {
  fs.writeFileSync(path, whole.subarray(0, size));
  fs.writeFileSync(join(notes, 'writing'), `${fs.statSync(path).ino} ${start} ${whole.length}`);
  for (const name of fs.readdirSync(notes)) if (name.endsWith('.done')) fs.rmSync(join(notes, name));
}

describe('csvSink', () => {
  test('writes what csvRows reads back', async () => {
    const rows = [
      { a: 'x,"y"', b: 'two\nlines' },
      { a: ' é ', b: '' },
    ];
    await (await writer(csvSink('out.csv'))).commit(1, rows);
    expect(read('out.csv')).toBe('a,b\n"x,""y""","two\nlines"\n" é ",\n');
    expect((await runTask(csvRows('out.csv'))).lines).toEqual(rows);
  });

  test.each([
    ['=1+1', `"'=1+1"`],
    ['+1+cmd', `"'+1+cmd"`],
    ['-2\n+A1', `"'-2\n+A1"`],
    [' @SUM(A1)', `"' @SUM(A1)"`],
    ['\tx', `"'\tx"`],
    ['-1.5', '-1.5'],
    ['-1,234.50', '"-1,234.50"'],
    ['-.5', '-.5'],
    [-1.5, '-1.5'],
    [-(2n ** 64n), '-18446744073709551616'],
    [new Date(0), '1970-01-01T00:00:00.000Z'],
    [{ k: [1] }, '"{""k"":[1]}"'],
    [Buffer.from('hi'), 'aGk='],
    [null, '""'],
  ])('writes %o as %s', async (value, cell) => {
    await (await writer(csvSink('out.csv'))).commit(1, [{ '=v': value }]);
    await (await writer(csvSink('out.csv'))).commit(2, [{ '=v': value }]);
    expect(read('out.csv')).toBe(`"'=v"\n${cell}\n${cell}\n`);
  });

  test('keeps to the header that a file has, and rejects a tuple that would lose a key', async () => {
    fs.writeFileSync(at('out.tsv'), '\uFEFFb\ta\r\n1\t2');
    const { commit, rejected } = await writer(csvSink('out.tsv'));
    await commit(1, [{ a: 4, b: 3 }, { a: 0, c: 0 }, { a: 5 }]);
    expect(read('out.tsv')).toBe('\uFEFFb\ta\r\n1\t2\n3\t4\n\t5\n');
    expect(rejected).toEqual([[1, expect.stringContaining('no column for its keys ("c")')]]);
    const other = await writer(csvSink('out.tsv', { fields: ['a', 'c'] }));
    expect(await fatalMessage(other.commit(2, [{ a: 1 }]))).toContain('its header has "b", "a"');
  });

  test.each(['out.csv', 'out.csv.gz'])(
    'gives %s a header at once, and again after a rotation',
    async (name) => {
      const { commit } = await writer(csvSink(name, { fields: ['b', 'a'] }));
      expect(read(name)).toBe('b,a\n');
      await commit(1, [{ a: 1, b: 2, c: 3 }]);
      fs.renameSync(at(name), at(`old-${name}`));
      await commit(2, [{ a: 4, b: 5 }]);
      expect([read(`old-${name}`), read(name)]).toEqual(['b,a\n2,1\n', 'b,a\n5,4\n']);
    },
  );
});

describe.each(['out.csv', 'out.csv.gz'])('a write to %s that is torn at any byte', (name) => {
  test.each([
    ['is completed under checkpoints', 1, 'r', [2]],
    ['is cut off without them', undefined, 'r', [3]],
    ['is cut off by another run', 1, 'other', [3]],
  ])('%s', async (_, checkpoint, run, ns) => {
    const tuples = (ns) => ns.map((n) => ({ n: `${n}\n` }));
    const { commit } = await writer(csvSink(name));
    await commit(checkpoint, tuples([1]));
    const start = fs.statSync(at(name)).size;
    await commit(checkpoint && 2, tuples([2]));
    const whole = fs.readFileSync(at(name));
    const notes = at(`.${name}.commits`);
    for (let size = start; size < whole.length; size++) {
      tear(at(name), notes, whole, start, size);
      await (
        await writer(csvSink(name), { run: run === 'r' ? run : `${run}${size}` })
      ).commit(checkpoint && 2, tuples(ns));
      expect(read(name)).toBe(`n\n"1\n"\n"${ns[0]}\n"\n`);
    }
  });
});

test('gzip and text are not mixed in one file', async () => {
  fs.writeFileSync(at('out.gz'), 'text\n');
  expect(await fatalMessage(writer(jsonLinesSink('out.gz')))).toContain('is not gzip');
});

describe('files that roll', () => {
  const HOUR = 3_600_000;

  test('appear when their hour is over, with no tuple to prompt it, and at the close', async () => {
    const clock = { now: HOUR - 1 };
    const sink = csvSink('out-{time}.csv.gz', { roll: { every: '1h' } });
    const { commit, close } = await writer(sink, { clock });
    await commit(1, [{ n: 1 }]);
    await commit(2, [{ n: 2 }]);
    expect(shown()).toEqual([]);
    clock.now++;
    await eventually('the first file', () => shown().length > 0);
    await commit(3, [{ n: 3 }]);
    await close();
    expect(shown()).toEqual(['out-19700101T005959999Z.csv.gz', 'out-19700101T010000000Z.csv.gz']);
    expect(shown().map(read)).toEqual(['n\n1\n2\n', 'n\n3\n']);
  });

  test('are not opened by a task that was given up meanwhile, whose close would roll them', async () => {
    const stopping = new AbortController();
    const late = writer(jsonLinesSink('out-{time}.jsonl', { roll: { size: '1GB' } }), { stopping });
    stopping.abort();
    await expect(late).rejects.toThrow('aborted');
  });

  test('appear at their size, and get no batch again once they have been taken away', async () => {
    const sink = jsonLinesSink('out-{time}.jsonl', { roll: { size: '0.00001MB' } });
    const first = await writer(sink);
    for (const n of [1, 2, 3, 4]) await first.commit(n, [{ n }]);
    expect(shown().map(read)).toEqual(['{"n":1}\n{"n":2}\n', '{"n":3}\n{"n":4}\n']);
    first.crash();
    for (const name of shown()) fs.rmSync(at(name));
    const second = await writer(sink);
    await second.commit(4, [{ n: 4 }]);
    await second.close();
    expect(shown()).toEqual([]);
  });

  test.each([
    ['r', [], '{"n":1}\n{"n":2}\n'],
    ['other', ['{"n":1}\n'], '{"n":2}\n'],
  ])('never show a torn batch: run %s', async (run, early, last) => {
    const sink = jsonLinesSink('out-{time}.jsonl', { roll: { size: '1GB' } });
    const first = await writer(sink);
    for (const n of [1, 2]) await first.commit(n, [{ n }]);
    first.crash();
    const notes = at('.out-{time}.jsonl.commits');
    tear(join(notes, '.partial'), notes, fs.readFileSync(join(notes, '.partial')), 8, 11);
    await (await writer(sink, { run })).close();
    expect(shown().map(read)).toEqual(early);
    const next = await writer(sink, { run, clock: { now: Date.now() + HOUR } });
    await next.commit(2, [{ n: 2 }]);
    await next.close();
    expect(shown().map(read)).toEqual([...early, last]);
  });

  test.each([
    ['out.csv', { roll: { every: '1h' } }, 'put {time} in the last part'],
    ['{time}/out-{time}.csv', { roll: { every: '1h' } }, 'put {time} in the last part'],
    ['out-{time}.csv', {}, 'does not know when to roll'],
    ['out-{time}.csv', { roll: { size: '5' } }, 'roll.size of csvSink'],
    ['out.zip', {}, 'it writes text'],
  ])('%s with %j is refused', (path, options, cause) => {
    expect(() => csvSink(path, options)).toThrow(cause);
  });
});
