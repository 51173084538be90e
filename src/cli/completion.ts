import type { Client } from '../client/client.js';
import { counted } from '../values/quantities.js';
import { progressOf } from './progress.js';
import { print } from './terminal.js';
import { jsonLines } from './json.js';

/** Waits for the topology to complete. A run that left dead letters counts as a failure. */
export async function awaitCompletion(client: Client, name: string, json = false): Promise<void> {
  const completion = await client.wait(name, { onProgress: progressOf(name) });
  if (json) await print(jsonLines({ ...completion, status: 'completed' }));
  if (completion.deadLetters > 0) {
    throw new Error(
      `${name} completed, but left ${counted(completion.deadLetters, 'dead letter')}: see "natstorm dead-letters ${name}"`,
    );
  }
  if (!json) await print(`${name} completed`);
}
