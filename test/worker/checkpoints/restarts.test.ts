import { getEventListeners } from 'node:events';
import { bolt } from 'natstorm';
import { expect, test } from 'vitest';
import { LocalRig, numbers, range } from '../../support/local-rig.js';

test('a `prepare` that keeps throwing leaves nothing behind, which would keep each restored state in memory', async () => {
  const rig = new LocalRig();
  const listeners: number[] = [];
  let down = false;
  const needsDatabase = bolt({
    stateful: true,
    prepare(task) {
      if (!down) return;
      listeners.push(getEventListeners(task.signal, 'abort').length);
      throw new Error('the database is down');
    },
    execute() {},
  });
  await rig.chain(numbers(1, { end: false }), needsDatabase);
  await rig.advance(2000);
  down = true;
  await rig.crash('b1');
  await rig.until(() => listeners.length === 5);
  expect(listeners).toEqual(range(5).map(() => listeners[0]));
});
