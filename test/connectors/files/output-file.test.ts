import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { culpritOf } from '../../../src/api/culprit.js';
import { BatchNotes } from '../../../src/connectors/files/batch-notes.js';
import { jsonLinesSink } from '../../../src/connectors/files/index.js';
import { JSON_LINES } from '../../../src/connectors/files/json-lines-sink.js';
import { OutputFile } from '../../../src/connectors/files/output-file.js';
import { fatalMessage, folder, stuckMessage } from './file-task.js';

const [path, old, notes] = ['out.jsonl', 'old.jsonl', '.out.jsonl.commits'].map((name) => join(folder, name));
const read = (file = path) => fs.readFileSync(file, 'utf8');
const linesOf = (ns) => ns.map((n) => `{"n":${n}}\n`).join('');

async function writer(task = 'write/0', run = 'r', sinks = ['write', 'other']) {
  const sink = jsonLinesSink(path);
  const reports = [];
  const report = ({ message }) => reports.push(message);
  const topology = { graph: { components: sinks.map((name) => ({ name })) } };
  const self = await sink.prepare({ index: 0, count: 1, resolvePath: (name) => name, report, topology });
  return {
    reports,
    commit: (checkpoint, ns) =>
      sink.commit({ id: { run, task, checkpoint }, tuples: ns.map((n) => ({ n })) }, self),
    lastCommitted: () => sink.lastCommitted({ run, task }, self),
  };
}

/** Leaves the notes as a crash in the last batch would, and as 0.1.0 always did. */
function unfinish() {
  for (const name of fs.readdirSync(notes)) {
    if (name.endsWith('.done')) fs.rmSync(join(notes, name));
    else fs.utimesSync(join(notes, name), 1, 1);
  }
}

const ROTATIONS = [
  ['renamed', () => fs.renameSync(path, old)],
  ['copied and truncated', () => (fs.copyFileSync(path, old), fs.truncateSync(path))],
];

test('a batch is completed after being torn at any byte', async () => {
  const { commit } = await writer();
  await commit(1, [0]);
  await commit(3, [1, 2]);
  for (let size = linesOf([0]).length; size <= linesOf([0, 1, 2]).length; size++) {
    unfinish();
    fs.truncateSync(path, size);
    await (await writer()).commit(3, [1, 2]);
    expect(read()).toBe(linesOf([0, 1, 2]));
  }
});

test('a first batch that was noted and never begun is written', async () => {
  await writer();
  fs.mkdirSync(notes);
  fs.writeFileSync(join(notes, '1.r.write.0.1.0'), '');
  await (await writer()).commit(1, [1]);
  expect(read()).toBe(linesOf([1]));
});

test('a batch is written once by writers that race, and leaves few notes', async () => {
  const ns = Array.from({ length: 30 }, (_, n) => n);
  await Promise.all(
    [1, 2, 3, 4].map(async () => {
      const { commit } = await writer();
      // The kernel dates a file before it grows it. So amid another's first write the file can look emptied, and
      // the sink throws. The runtime then offers the batch again.
      const offer = (n) =>
        commit(n, [n]).catch((error) => {
          if (n > 0 || !error.message.includes('begun at byte 0')) throw error;
          return offer(n);
        });
      for (const n of ns) await offer(n);
    }),
  );
  const { commit } = await writer();
  await commit(5, [5]);
  expect(read()).toBe(linesOf(ns));
  await commit(30, [30]);
  expect(fs.readdirSync(notes)).toHaveLength(2);
});

test('a writer whose note is removed by one that has overtaken it leaves the batch to that one', async () => {
  const [slow, quick] = [await writer(), await writer()];
  fs.mkdirSync(notes);
  fs.writeFileSync(join(notes, '1.r.write.0.1.0'), '');
  const timeOf = vi.spyOn(BatchNotes.prototype, 'timeOf').mockImplementationOnce(async function (note) {
    for (const n of [1, 2]) await quick.commit(n, [n]);
    return this.timeOf(note);
  });
  onTestFinished(() => timeOf.mockRestore());
  await slow.commit(1, [1]);
  expect(read()).toBe(linesOf([1, 2]));
});

test("lastCommitted is this run's latest batch, whatever became of the file", async () => {
  const { commit, lastCommitted } = await writer();
  expect(await lastCommitted()).toBeUndefined();
  await commit(9, [1]);
  await commit(10, [2]);
  fs.rmSync(path);
  expect(await (await writer()).lastCommitted()).toBe(10);
  expect(await (await writer('write/0', 'another')).lastCommitted()).toBeUndefined();
});

describe.each(ROTATIONS)('a file that is %s', (_, rotate) => {
  test('between two batches has the next go to the new file', async () => {
    const { commit, reports } = await writer();
    await commit(1, [1]);
    rotate();
    await commit(2, [2]);
    expect([read(old), read(), reports]).toEqual([linesOf([1]), linesOf([2]), []]);
  });

  describe.each([[[1]], [[1, 2]]])('after the batches %j', (batches) => {
    const last = batches.at(-1);
    async function writeAll() {
      const { commit } = await writer();
      for (const n of batches) await commit(n, [n]);
    }

    test('does not get the last again', async () => {
      await writeAll();
      rotate();
      const { commit } = await writer();
      await commit(last, [last]);
      await commit(3, [3]);
      expect([read(old), read()]).toEqual([linesOf(batches), linesOf([3])]);
    });

    test('stops the sink if the last was unfinished, and gets it after a skip', async () => {
      await writeAll();
      unfinish();
      rotate();
      const { commit } = await writer();
      expect(await stuckMessage(commit(last, [last]))).toContain('was rotated or changed');
      await commit(last, [last]).catch((error) => culpritOf(error).skip());
      await commit(last, [last]);
      expect(read()).toBe(linesOf([last]));
    });
  });
});

test('lines that fall between a copy and a truncation are reported', async () => {
  const { commit, reports } = await writer();
  await commit(1, [1]);
  fs.copyFileSync(path, old);
  await commit(2, [2]);
  fs.truncateSync(path);
  await commit(3, [3]);
  await commit(4, [4]);
  expect(reports).toEqual([expect.stringContaining('lines may be lost')]);
  expect(read()).toBe(linesOf([3, 4]));
});

test('a folder that is removed is made again', async () => {
  const { commit, reports } = await writer();
  await commit(1, [1]);
  fs.rmSync(folder, { recursive: true });
  await commit(2, [2]);
  expect([read(), reports]).toEqual([linesOf([2]), []]);
});

test('a sink that an update has renamed goes on in its file', async () => {
  await (await writer()).commit(1, [1]);
  const renamed = await writer('other/0', 'r', ['other']);
  await renamed.lastCommitted();
  await renamed.commit(2, [2]);
  expect(read()).toBe(linesOf([1, 2]));
});

test("another's lines are never overwritten", async () => {
  const { commit } = await writer();
  await commit(1, [1]);
  expect(await fatalMessage((await writer('other/0')).commit(1, [2]))).toContain('both write/0 and other/0');
  unfinish();
  fs.writeFileSync(path, 'something else\n');
  await stuckMessage(commit(1, [1]));
  expect(read()).toBe('something else\n');
});

test('without checkpoints, a line torn at any byte leaves only lines of JSON', async () => {
  const whole = Buffer.from('{"n":1}\n{"n":"é"}\n');
  for (let size = 0; size <= whole.length; size++) {
    fs.writeFileSync(path, whole.subarray(0, size));
    await (
      await OutputFile.create(path, JSON_LINES, { report: expect.unreachable })
    ).write({ tuples: [{ n: 1 }, { n: 'é' }] });
    const kept = [1, 'é'].slice(0, size < 7 ? 0 : size < whole.length - 1 ? 1 : 2);
    const lines = read().trimEnd().split('\n');
    expect(lines.map((line) => JSON.parse(line).n)).toEqual([...kept, 1, 'é']);
  }
});
