import { jetStreamSink, jetStreamSpout, kvSink, replyBolt, requestSpout, subjectSpout } from 'natstorm/nats';
import { expect } from 'vitest';
import { eventually } from '../../support/cli-process.js';
import { LiveRig } from '../../support/live-rig.js';
import { range, sink } from '../../support/local-rig.js';

const PATIENCE_MS = 60_000;

/** Every connector in one checkpointed topology, on the servers that `options` names and `client` is connected to. */
export async function startRoundTrip(client, options, replicas = 1) {
  const patiently = (what: string, probe) => eventually(what, () => probe().catch(() => false), PATIENCE_MS);
  const { streams } = await client.jetstreamManager({ checkAPI: false });
  const js = client.jetstream({ timeout: 2000 });
  await patiently('streams', async () => {
    await streams.add({ name: 'IN', subjects: ['in'], num_replicas: replicas });
    // So short a window leaves it to the sink to repeat nothing.
    return streams.add({ name: 'OUT', subjects: ['out'], num_replicas: replicas, duplicate_window: 100e6 });
  });
  const bucket = await patiently('a bucket', () => js.views.kv('latest', { replicas, allow_direct: false }));

  const [rig, heard] = [new LiveRig(), sink()];
  await rig.submit(
    (t) => {
      const fields = ['n'];
      const inputs = [t.spout('in', jetStreamSpout({ stream: 'IN', fields, ...options })).shuffle()];
      t.bolt('out', jetStreamSink({ subject: 'out', ...options }), { inputs });
      t.bolt('latest', kvSink({ bucket: 'latest', key: () => 'n', ...options }), { inputs });
      const plain = t.spout('plain', subjectSpout({ subject: 'plain', fields, ...options }));
      t.bolt('heard', heard.bolt, { inputs: [plain.shuffle()] });
      const asked = t.spout('asked', requestSpout({ subject: 'echo', fields, ...options }));
      t.bolt('reply', replyBolt(options), { inputs: [asked.shuffle()] });
    },
    { workers: 1, guarantee: 'exactly-once', checkpointEvery: '50ms' },
  );

  let sent = 0;
  return {
    streams,

    async send(count: number) {
      for (const end = sent + count; sent < end; sent++)
        await patiently('an ack', () => js.publish('in', `{"n":${sent}}`, { msgID: `${sent}` }));
    },

    /** Checks that all that was sent has been copied once, and that the other connectors work. */
    async check() {
      await patiently('the last value', async () => (await bucket.get('n')).json().n === sent - 1);
      const copied = await patiently('the last copy', async () => {
        const { messages } = (await streams.info('OUT')).state;
        const all = await Promise.all(
          range(messages).map((at) => streams.getMessage('OUT', { seq: at + 1 })),
        );
        const ns = all.map((message) => message.json().n);
        return new Set(ns).size >= sent && ns;
      });
      expect(copied.toSorted((a, b) => a - b)).toEqual(range(sent));
      const question = `{"n":${sent}}`;
      await patiently(
        'a plain message',
        async () => (client.publish('plain', question), heard.ns().includes(sent)),
      );
      const reply = await patiently('a reply', () => client.request('echo', question, { timeout: 5000 }));
      expect(reply.json()).toEqual({ n: sent });
      expect(await rig.deadLetters()).toEqual([]);
    },
  };
}
