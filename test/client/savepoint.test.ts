import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SavepointWriter } from '../../src/client/savepoint-file.js';
import { project } from '../bundle/project.js';
import { LiveRig } from '../support/live-rig.js';
import { NAME } from '../support/local-rig.js';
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
