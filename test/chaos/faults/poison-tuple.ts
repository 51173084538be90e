import assert from 'node:assert/strict';
import { AuditedStream } from '../audited-stream.js';
import type { Fault } from '../fault.js';

const NUMBERS = [0, 7, 60];

export const poisonRetried: Fault = {
  name: 'poison-retried',
  claim: 'a tuple that always throws is a dead letter after three attempts, and the rest flow',
  waits: true,
  async run({ cluster, pick }) {
    const on = [pick(NUMBERS)];
    const stream = await AuditedStream.start(cluster, {
      workers: 1,
      trouble: { kind: 'throw', on },
      args: { attempts: '3' },
    });
    await stream.status('to have a dead letter', ({ deadLetters }) => deadLetters > 0);
    await stream.audit({ once: true, sameWorkers: true, dead: on });
    assert.equal(stream.ledger.events('trouble').length, 3, 'attempts');
    return [];
  },
};

export const poisonSkipped: Fault = {
  name: 'poison-skipped',
  claim: 'a tuple that always throws shows in the status, is a dead letter after skip, and the rest flow',
  waits: true,
  async run({ cluster, pick }) {
    const on = [pick(NUMBERS)];
    const stream = await AuditedStream.submit(cluster, { workers: 1, trouble: { kind: 'throw', on } });
    const { stuck, deadLetters } = await stream.status('to be stuck', ({ stuck }) => stuck[0]?.attempts > 3);
    assert.deepEqual(
      { stuck: stuck.map(({ component, message }) => [component, message]), deadLetters },
      { stuck: [['relay', `cannot digest ${on[0]}`]], deadLetters: 0 },
    );
    await cluster.run('skip', stream.name, 'relay');
    await stream.audit({ once: true, sameWorkers: true, dead: on });
    return [];
  },
};
