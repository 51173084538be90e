import { cpSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { RealCluster } from '../support/real-cluster.js';
import type { Figure } from './fault.js';

const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

export function printRow(name: string, verdict: string, detail: string) {
  console.log(`${name.padEnd(22)}${verdict.padEnd(9)}${detail}`.trimEnd());
}

/** Runs an audit, prints its line, and resolves to whether it passed. A missed target is shown, but passes. */
export async function reported(name: string, cluster: RealCluster, audit: () => Promise<Figure[]>) {
  try {
    printRow(name, 'ok', (await audit()).map(describe).join('; '));
    return true;
  } catch (error) {
    printRow(name, 'FAILED', `${error.stack}\nThe ledgers and logs are in ${keepEvidence(cluster)}`);
    return false;
  }
}

function describe({ what, ms, targetMs }: Figure) {
  const target = targetMs ? ` (target ${seconds(targetMs)}${ms > targetMs ? ', MISSED' : ''})` : '';
  return `${what} ${seconds(ms)}${target}`;
}

function keepEvidence(cluster: RealCluster) {
  const folder = mkdtempSync(join(tmpdir(), 'natstorm-chaos-'));
  const nimbuses = cluster.nimbuses.map((daemon, index) => [`nimbus-${index}`, daemon] as const);
  for (const [name, { process }] of [...nimbuses, ...cluster.supervisors])
    writeFileSync(join(folder, `${name}.log`), process.stdout + process.stderr);
  // Of a supervisor's folder, only the logs.
  const filter = (path: string) => !/supervisors\/[^/]+\/(?!logs)/.test(path);
  cpSync(cluster.folder, folder, { recursive: true, filter });
  return folder;
}
