// Runs the natstorm command in the network namespace that NETWORK_NAMESPACE names.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const bin = fileURLToPath(new URL('../../bin/natstorm.js', import.meta.url));
const command = [`--net=${process.env.NETWORK_NAMESPACE}`, process.execPath, bin, ...process.argv.slice(2)];
process.exitCode = spawnSync('nsenter', command, { stdio: 'inherit' }).status ?? 1;
