import { expect, test } from 'vitest';
import { Term } from '../../../src/nimbus/leadership/term.js';
import { stage } from '../../client/staged-cluster.js';

test('a write gives a record only if it changed one, so that no change is logged that was not made', async () => {
  const { cluster, write } = await stage();
  await write();
  const term = new Term(cluster, { note() {} }, { epoch: 7 }, 7);
  expect(await term.write('demo', () => undefined)).toBeUndefined();
  expect(await term.write('demo', (record) => record)).toMatchObject({ name: 'demo', epoch: 7 });
});
