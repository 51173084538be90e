// `npm run chaos`. It runs itself again in private namespaces, where it can cut cables and leave nothing behind.
import { execFileSync } from 'node:child_process';
import { readlinkSync } from 'node:fs';
import { runIsolated } from '../../bench/isolation.js';
import { findNatsServer } from '../../src/platform/nats-server.js';
import { objectionToReplicas } from '../../src/transport/nats/server-fitness.js';
import { objectionToFarHost } from './far-host.js';
import { FAULTS } from './faults/index.js';
import { readOptions } from './options.js';
import { runEach, runMix } from './programmes.js';
import { printRow } from './report.js';

const OUTER_NETWORK = 'NATSTORM_CHAOS_OUTER_NETWORK';
const { seed, minutes, only, each, list } = readOptions();

if (list) {
  for (const { name, claim, needs } of FAULTS)
    console.log(`${name.padEnd(22)}${claim}${needs ? ` (needs ${needs})` : ''}`);
  process.exit(0);
}

const objectionToNamespaces = (await isolate()) ?? objectionToFarHost();
const version = /\d+\.\d+\.\d+/.exec(execFileSync(findNatsServer(), ['--version'], { encoding: 'utf8' }))[0];
const objections = {
  namespaces: objectionToNamespaces,
  'three servers': objectionToReplicas(version, 3) && 'name nats-server 2.10.23 or later in NATS_SERVER',
};

console.log(`seed ${seed}, nats-server ${version}`);
const chosen = only ?? FAULTS;
const able = chosen.filter(({ needs }) => !objections[needs]);
for (const { name, needs } of chosen) if (objections[needs]) printRow(name, 'not run', objections[needs]);
if (able.length === 0) process.exit(1);

// Every server and cluster listens for the exit, to end its processes.
process.setMaxListeners(0);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));
const passed = await (each ? runEach(able, seed) : runMix(able, seed, minutes));
console.log(
  passed ? 'Every audit passed.' : `An audit failed. The same faults come again with --seed ${seed}.`,
);
process.exit(passed ? 0 : 1);

/** Returns nothing inside the namespaces, and the reason if there can be none. */
async function isolate() {
  if (process.platform !== 'linux') return 'network namespaces need Linux';
  const network = readlinkSync('/proc/self/ns/net');
  if ((process.env[OUTER_NETWORK] ?? network) !== network) return undefined;
  process.env[OUTER_NETWORK] = network;
  // Debian keeps nft off an ordinary user's path.
  process.env.PATH += ':/usr/sbin';
  try {
    const code = await runIsolated([process.execPath, ...process.execArgv, ...process.argv.slice(1)]);
    process.exit(code === 'interrupted' ? 130 : code);
  } catch (error) {
    return error.message as string;
  }
}
