import { bolt, spout } from 'natstorm';
import { expect, test } from 'vitest';
import { range } from '../support/local-rig.js';
import { UpdateRig } from '../support/update-rig.js';

const nested = range(98).reduce((inner) => [inner], []);

test.each(['written', 'rejected'])('99 nested arrays outlast a checkpoint, and are %s', async (fate) => {
  const rig = new UpdateRig();
  const sink = { down: true, written: [] };
  const source = spout({
    fields: ['data'],
    open: (task) => ({ sent: task.position ?? 0 }),
    nextTuple: (out, self) => (self.sent === 0 ? (out.emit({ data: nested }), void self.sent++) : undefined),
    position: (self) => self.sent,
  });
  const save = bolt({
    async commit({ tuples, reject }) {
      if (sink.down) throw new Error('down');
      if (fate === 'rejected') await reject(0, 'too deep');
      else sink.written.push(...tuples);
    },
  });
  const build = (t) => void t.bolt('save', save, { inputs: [t.spout('source', source).shuffle()] });
  await rig.submit(build);
  await rig.advance(3000);
  await rig.kill({ drainLimit: 0 });
  sink.down = false;
  await rig.send(rig.bundle(build), { start: 'resume' });
  await rig.advance(3000);
  const letters = (await rig.deadLetters()).map(({ tuple }) => tuple);
  expect({ written: sink.written, rejected: letters }).toEqual({
    written: [],
    rejected: [],
    [fate]: [{ data: nested }],
  });
  expect((await rig.status()).status).toBe('active');
});
