import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FileList } from '../../../src/connectors/files/file-list.js';
import { FilePattern } from '../../../src/connectors/files/file-pattern.js';
import { folder } from './file-task.js';

const at = (name) => join(folder, name);

test('tries that find a later file missing add nothing to the share that has been read', async () => {
  for (const name of ['a', 'b']) writeFileSync(at(`${name}.log`), `${name}\n`);
  // So many tasks leave room for only one file on a page.
  const open = (position?) =>
    FileList.open(new FilePattern('*.log', at), { component: 'lines', count: 128_000, position });
  const list = await open((await open()).positionAt(0));
  renameSync(at('b.log'), at('away'));
  expect([await list.advance(), await list.advance()]).toEqual([false, false]);
  renameSync(at('away'), at('b.log'));
  expect([await list.advance(), list.shareRead(0)]).toEqual([true, 0.5]);
});
