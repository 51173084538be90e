import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connectToStateFolder, openStateFolder } from '../../src/local/state-folder.js';
import { silentLog } from '../../src/platform/log.js';
import { systemPlatform } from '../../src/platform/platform.js';
import { takeLock } from '../../src/platform/socket-lock.js';

const platform = systemPlatform(silentLog);

function emptyFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'natstorm-state-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test.each(['a/b', 'long'.repeat(40)])('of several that open a folder at once, one gets it', async (name) => {
  const path = join(emptyFolder(), name);
  const results = await Promise.allSettled([1, 2, 3].map(() => openStateFolder(path, platform)));
  const winners = results.flatMap(({ value }) => value ?? []);
  expect(winners).toHaveLength(1);
  const [holder] = winners;
  await expect(openStateFolder(path, platform)).rejects.toThrow(
    `another natstorm (pid ${process.pid}) is using ${path}`,
  );
  await holder.close();
  await (await openStateFolder(path, platform)).close();
  expect(readdirSync(join(path, 'lock'))).toEqual([]);
});

test('a command that reaches a process which then gives way tries again', async () => {
  const path = emptyFolder();
  await (await openStateFolder(path, platform)).close();
  const contender = await takeLock(join(path, 'lock'), () => contender.release());
  const { cluster, close } = await connectToStateFolder(path, platform);
  expect(await cluster.topologies.names()).toEqual([]);
  await close();
});

test('commands that start together on a stopped job all reach it', async () => {
  const path = emptyFolder();
  await (await openStateFolder(path, platform)).close();
  const commands = await Promise.all([1, 2, 3].map(() => connectToStateFolder(path, platform)));
  expect(await Promise.all(commands.map(({ cluster }) => cluster.topologies.names()))).toEqual([[], [], []]);
  await Promise.all(commands.map((command) => command.close()));
});

test("a folder with others' files, or of another format, is refused and left alone", async () => {
  const path = emptyFolder();
  mkdirSync(join(path, 'lost+found'));
  writeFileSync(join(path, 'scratch'), 'mine');
  await expect(openStateFolder(path, platform)).rejects.toThrow('holds other files, such as "scratch"');
  await expect(openStateFolder(join(path, 'scratch'), platform)).rejects.toThrow(/cannot use .*ENOTDIR/);
  await expect(connectToStateFolder(path, platform)).rejects.toThrow('no job has run with --state');
  expect(readdirSync(path)).toEqual(['lost+found', 'scratch']);

  rmSync(join(path, 'scratch'));
  await (await openStateFolder(path, platform)).close();
  renameSync(join(path, 'store.v1'), join(path, 'store.v2'));
  await expect(openStateFolder(path, platform)).rejects.toThrow('store.v2, the format of another version');
});

test('a log of format 1 is read', async () => {
  const path = emptyFolder();
  mkdirSync(join(path, 'store.v1'));
  writeFileSync(
    join(path, 'store.v1/0000000000000000.log'),
    Buffer.from(
      'TlNMRzBFbGwqAAAAAAAAAAAA8D8AAAAAAAAAAAAIAHBpbm5lZC9hb25lTlNMRy1Ex/YqAAAAAAAAAAAAAEAAAAAAAABFQAAIAHBpbm5lZC9idHdvTlNMR/qohdAnAAAAAAAAAAAAAEAAAAAAAABVQAEIAHBpbm5lZC9h',
      'base64',
    ),
  );
  const folder = await openStateFolder(path, platform);
  onTestFinished(() => folder.close());
  const bucket = await folder.server.connect(platform).keyValue('pinned');
  expect([await bucket.keys('>'), await bucket.get('b')]).toEqual([
    ['b'],
    { value: Buffer.from('two'), revision: 2 },
  ]);
});
