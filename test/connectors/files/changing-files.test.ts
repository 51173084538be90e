import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { fileLines } from '../../../src/connectors/files/index.js';
import { emptyFolder, fatalMessage, folder, runTask, stuckMessage } from './file-task.js';

const at = (name) => join(folder, name);
/** Lines of one width, so that an offset in one file is the start of a line in any other. */
const linesOf = (tag, length = 50) => Array.from({ length }, (_, n) => `${tag}:${n}`.padEnd(19, '.'));
function write(name, lines) {
  fs.writeFileSync(at(name), lines.map((line) => `${line}\n`).join(''));
  return lines;
}

let rotations = 0;
function shift() {
  for (let n = 20; n > 0; n--)
    if (fs.existsSync(at(`app.log.${n}`))) fs.renameSync(at(`app.log.${n}`), at(`app.log.${n + 1}`));
}
const ROTATIONS = {
  rename: () => (shift(), fs.renameSync(at('app.log'), at('app.log.1'))),
  copy: () => (shift(), fs.copyFileSync(at('app.log'), at('app.log.1'))),
  date: () => fs.renameSync(at('app.log'), at(`app.log-${20300000 + rotations}`)),
};
function rotate(how) {
  ROTATIONS[how]();
  write('app.log', linesOf(`new${rotations++}`, 80));
}

test('logs that are rotated while they are read, and between restarts, give each line once', async () => {
  const how = fc.constantFrom(...Object.keys(ROTATIONS));
  const step = fc.record({ limit: fc.nat(40), during: fc.option(how), after: fc.option(how) });
  const cases = [fc.integer({ min: 1, max: 3 }), fc.array(step, { minLength: 1, maxLength: 3 })] as const;
  const property = fc.asyncProperty(...cases, async (count, steps) => {
    emptyFolder();
    const expected = ['app.log', 'app.log.1', 'app.log.2'].flatMap((name) => write(name, linesOf(name)));
    const spout = fileLines('app.log*');
    const positions = [];
    for (let index = 0; index < count; index++)
      positions.push((await runTask(spout, { index, count, limit: 0 })).position);
    const seen = [];
    for (const { limit, during, after } of [...steps, { limit: Infinity }]) {
      for (const [index, position] of positions.entries()) {
        const onLine = (n) => n === 2 && during && rotate(during);
        const run = await runTask(spout, { index, count, position, limit, onLine });
        seen.push(...run.lines);
        positions[index] = run.position;
      }
      if (after) rotate(after);
    }
    expect(seen.sort()).toEqual(expected.sort());
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a lone file is followed to its new name, and the position fits a copy on another host', async () => {
  const lines = write('app.log', linesOf('a', 1000));
  const { position } = await runTask(fileLines('app.log'), { limit: 10 });
  rotate('copy');
  expect((await runTask(fileLines('app.log'), { position })).lines).toEqual(lines.slice(10));
});

describe.each(['while it is read', 'before a resume'])('%s', (when) => {
  async function readThrough(change) {
    const spout = fileLines('*.log');
    if (when === 'while it is read') return runTask(spout, { skip: true, onLine: once(change) });
    const first = await runTask(spout, { limit: 1 });
    change();
    const rest = await runTask(spout, { position: first.position, skip: true });
    return { ...rest, lines: [...first.lines, ...rest.lines] };
  }
  const once = (change) => () => {
    change?.();
    change = undefined;
  };

  test.each([
    ['rewritten at the same size', linesOf('other', 1000)],
    ['rewritten at its end', [...linesOf('a', 999), ...linesOf('other', 1)]],
    ['truncated', linesOf('a', 3)],
    ['emptied', []],
  ])('a file that is %s stops the task, and after a skip is read from its start', async (_, now) => {
    const [a, b] = [write('a.log', linesOf('a', 1000)), write('b.log', linesOf('b'))];
    const { lines, stops, letters } = await readThrough(() => write('a.log', now));
    expect(stops).toEqual([
      expect.stringMatching(/a\.log" was truncated, rewritten or replaced.*--rewind lines/),
    ]);
    expect(letters).toMatchObject([{ file: at('a.log'), byte: 20, size: 20_000 }]);
    expect(lines).toEqual([a[0], ...now, ...b]);
  });

  test('a deleted file is named, and after a skip the others are read', async () => {
    const [a, , c] = ['a', 'b', 'c'].map((name) => write(`${name}.log`, linesOf(name)));
    const { lines, stops, letters } = await readThrough(() => fs.rmSync(at('b.log')));
    expect(stops).toEqual([expect.stringContaining('b.log" was deleted or moved away')]);
    expect(letters).toMatchObject([{ file: at('b.log'), byte: 0 }]);
    expect(lines).toEqual([...a, ...c]);
  });

  test('a rotation that drops the oldest file does not have another read twice in its place', async () => {
    const [a, b] = ['a', 'b', 'c'].map((name) => write(`${name}.log`, linesOf(name)));
    const { lines, letters } = await readThrough(() => {
      fs.renameSync(at('b.log'), at('c.log'));
      fs.renameSync(at('a.log'), at('b.log'));
    });
    expect(letters).toMatchObject([{ file: at('c.log') }]);
    expect(lines).toEqual([...a, ...b]);
  });
});

test('files that have been read may go, and new ones are not read', async () => {
  const [, , c] = ['a', 'b', 'd'].map((name) => write(`${name}.log`, linesOf(name)));
  const { position } = await runTask(fileLines('*.log'), { limit: 100 });
  for (const name of ['a.log', 'b.log']) fs.rmSync(at(name));
  write('c.log', linesOf('late'));
  expect((await runTask(fileLines('*.log'), { position })).lines).toEqual(c);
});

describe('a spout that is given other input', () => {
  test.each([
    ['a.log', 'b.log'],
    ['a.log', 'longer.log'],
    ['a.log', 'absent.log'],
    ['a.log', '*.log'],
    ['*.log', 'b.log'],
    ['a*.log', '*.log'],
  ])('is refused: %s, then %s', async (before, after) => {
    write('a.log', linesOf('a'));
    write('b.log', linesOf('b'));
    write('longer.log', linesOf('a', 60));
    const { position } = await runTask(fileLines(before), { limit: 10 });
    const message = await fatalMessage(runTask(fileLines(after), { position }));
    for (const part of [at(before), at(after), '--rewind lines']) expect(message).toContain(part);
  });

  test.each(['a.log', '*.log'])('goes on if %s has only moved', async (name) => {
    fs.mkdirSync(at('old'));
    const lines = write('old/a.log', linesOf('a'));
    const { position } = await runTask(fileLines(`old/${name}`), { limit: 10 });
    fs.renameSync(at('old'), at('new'));
    expect((await runTask(fileLines(`new/${name}`), { position })).lines).toEqual(lines.slice(10));
  });
});

describe('more files than a position can name', () => {
  const LENGTH = 600;
  const spout = fileLines('log.*');
  const writeAll = () => Array.from({ length: LENGTH }, (_, n) => write(`log.${n}`, [`${n}`])[0]);

  test('are read once through restarts', async () => {
    const expected = writeAll();
    const seen = [];
    for (let run = await runTask(spout, { limit: 130 }); run.lines.length > 0;) {
      seen.push(...run.lines);
      write(`log.${LENGTH}`, ['late']);
      run = await runTask(spout, { limit: 130, position: run.position });
    }
    expect(seen).toEqual(expected);
  });

  test('stop the task if they were rotated before a resume, and are each read once after a skip', async () => {
    const expected = writeAll();
    const { position } = await runTask(spout, { limit: 1 });
    for (let n = LENGTH - 1; n >= 0; n--) fs.renameSync(at(`log.${n}`), at(`log.${n + 1}`));
    const { lines, stops } = await runTask(spout, { position, skip: true });
    expect(stops).toEqual([expect.stringContaining('files have come, gone or changed')]);
    expect(lines).toEqual(expected.slice(1));
  });
});

describe('a position of 0.1.0', () => {
  const digest = (rest, name) =>
    createHash('sha256')
      .update(`${rest}${at(name)}`)
      .digest('base64')
      .slice(0, 16);
  const inGlob = [200, 1000, [at('a.log'), at('c.log'), digest(digest(undefined, 'c.log'), 'a.log')]];

  test('goes on in a file, up to its size then', async () => {
    const lines = write('a.log', linesOf('a', 60));
    expect((await runTask(fileLines('a.log'), { position: [200, 1000] })).lines).toEqual(lines.slice(10, 50));
  });

  test.each([
    ['shorter', linesOf('a', 20)],
    ['of other lines', ['x'.repeat(2000)]],
  ])('stops at a file that is now %s', async (_, lines) => {
    write('a.log', lines);
    const message = await stuckMessage(runTask(fileLines('a.log'), { position: [200, 1000] }));
    expect(message).toContain('when 200 of its 1000 bytes had been read');
  });

  test('goes on in a glob, and stops where its files have changed', async () => {
    const [a, c] = ['a', 'c', 'd'].map((name) => write(`${name}.log`, linesOf(name)));
    expect((await runTask(fileLines('*.log'), { position: inGlob })).lines).toEqual([...a.slice(10), ...c]);
    write('b.log', linesOf('b'));
    expect(await stuckMessage(runTask(fileLines('*.log'), { position: inGlob }))).toContain(
      'have come, gone',
    );
  });
});

// Root may list any folder.
test.runIf(process.getuid?.())('a folder that cannot be listed is named', async () => {
  write('a.log', linesOf('a'));
  fs.mkdirSync(at('closed'), { mode: 0 });
  const message = await fatalMessage(runTask(fileLines('**/*.log'))).finally(() =>
    fs.rmdirSync(at('closed')),
  );
  expect(message).toMatch(/closed\/?": permission is denied/);
});
