// Saves and loads JetStream's streams as its own snapshots, which keep every sequence number and timestamp.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createInbox, type NatsConnection } from 'nats';

export const STORE = fileURLToPath(new URL('0.1.0/store', import.meta.url));
export const CLUSTER = 'pinned';
/** What natstorm's clock read as the recording began. It is in the past wherever the tests run. */
export const RECORDED_AT = Date.UTC(2025, 0, 1, 12);

const STREAMS = join(STORE, 'jetstream');
const CHUNK_BYTES = 128 * 1024;

async function call(nats: NatsConnection, subject: string, data: string | Uint8Array) {
  const reply = await nats.request(subject, data, { timeout: 60_000 });
  const answer = reply.data.length > 0 ? reply.json() : {};
  if (answer.error) throw new Error(`${subject}: ${answer.error.description}`);
  return answer;
}

export async function saveStream(nats: NatsConnection, name: string) {
  const inbox = createInbox();
  const messages = nats.subscribe(inbox);
  const request = JSON.stringify({ deliver_subject: inbox, no_consumers: true });
  const { config, state } = await call(nats, `$JS.API.STREAM.SNAPSHOT.${name}`, request);
  const chunks = [];
  for await (const message of messages) {
    if (message.data.length === 0) break;
    chunks.push(message.data);
    message.respond();
  }
  mkdirSync(STREAMS, { recursive: true });
  writeFileSync(join(STREAMS, `${name}.json`), `${JSON.stringify({ config, state }, null, 2)}\n`);
  writeFileSync(join(STREAMS, `${name}.tar.s2`), Buffer.concat(chunks));
}

export async function loadStreams(nats: NatsConnection) {
  for (const file of readdirSync(STREAMS).filter((file) => file.endsWith('.json'))) {
    const name = file.replace('.json', '');
    const answer = await call(nats, `$JS.API.STREAM.RESTORE.${name}`, readFileSync(join(STREAMS, file)));
    const snapshot = readFileSync(join(STREAMS, `${name}.tar.s2`));
    for (let at = 0; at < snapshot.length; at += CHUNK_BYTES)
      await call(nats, answer.deliver_subject, snapshot.subarray(at, at + CHUNK_BYTES));
    await call(nats, answer.deliver_subject, '');
  }
}
