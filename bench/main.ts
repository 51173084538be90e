// `npm run bench`: prepares what the benchmark needs, and then runs session.ts in isolation.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../src/values/errors.js';
import { runIsolated } from './isolation.js';
import { parseOptions, uses } from './options.js';
import { buildPeer, checkPrerequisites, writeKingJamesText } from './prerequisites.js';

const options = parseOptions();
try {
  const peers = (['storm', 'flink'] as const).filter((peer) => uses(peer, options));
  checkPrerequisites(peers.length > 0);
  peers.forEach(buildPeer);
  mkdirSync(options.out, { recursive: true });
  const scratch = mkdtempSync(join(tmpdir(), 'natstorm-bench-'));
  writeKingJamesText(join(scratch, 'kjv.txt'));

  const session = fileURLToPath(new URL('session.ts', import.meta.url));
  const end = await runIsolated([
    process.execPath,
    '--import',
    'tsx',
    session,
    JSON.stringify({ options, scratch }),
  ]);
  if (end === 0 || end === 'interrupted') rmSync(scratch, { recursive: true, maxRetries: 5 });
  else console.error(`bench: not everything passed; the logs are kept in ${scratch}`);
  process.exitCode = end === 0 ? 0 : 1;
} catch (error) {
  console.error(`bench: ${messageOf(error)}`);
  process.exitCode = 1;
}
