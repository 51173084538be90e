import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SavepointWriter } from '../../src/client/savepoint-file.js';
import { SystemDisk } from '../../src/platform/disk.js';
import { project } from '../bundle/project.js';
import { LiveRig } from '../support/live-rig.js';
import { LocalRig, NAME } from '../support/local-rig.js';
import { gated, keeper } from '../support/update-rig.js';
import { eventually } from '../support/cli-process.js';

test('a savepoint with stop that fails says that the topology stays paused, and leaves no file', async () => {
  const [rig, folder] = [new LiveRig(), project()];
  await rig.submit((t) => {
    t.bolt('keep', keeper('one'), { inputs: [t.spout('source', gated({ upTo: 5 })).byFields('key')] });
  });
  await eventually('a checkpoint', async () => (await rig.status()).checkpoint);
  const before = readdirSync(folder);
  const finish = vi.spyOn(SavepointWriter.prototype, 'finish').mockRejectedValue(new Error('no space left'));
  onTestFinished(() => finish.mockRestore());
  await expect(rig.client.savepoint(NAME, join(folder, 'saved'), { stop: true })).rejects.toThrow(
    'no space left; the topology stays paused, so try again or run "natstorm activate test"',
  );
  expect([(await rig.status()).status, readdirSync(folder)]).toEqual(['inactive', before]);
});

test("a savepoint's folder is synced once the file has its name", async () => {
  const [rig, folder] = [new LocalRig(), project()];
  await rig.complete((t) => {
    const source = t.spout('source', gated({ upTo: 5, end: true }));
    t.bolt('keep', keeper('one'), { inputs: [source.byFields('key')] });
  });
  const synced = [];
  const sync = vi.spyOn(SystemDisk.prototype, 'sync');
  sync.mockImplementation(async (path) => void synced.push([path, readdirSync(path).includes('saved')]));
  onTestFinished(() => sync.mockRestore());
  await rig.drive(rig.client.savepoint(NAME, join(folder, 'saved')));
  expect(synced).toEqual([[folder, true]]);
});
