import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect, type Client } from '../../src/client/index.js';
import { bundleFile } from '../../src/client/submit-request.js';
import { startNatsServer } from '../../src/platform/nats-server.js';
import { withDescendants } from '../measure/processes.js';
import { now } from '../measure/protocol.js';
import type { Job, Running, System } from './system.js';

const PROGRAM = fileURLToPath(new URL('../../bin/natstorm.js', import.meta.url));

export interface RunningOnNatstorm extends Running {
  readonly client: Client;
  readonly name: string;
  readonly workerPids: readonly number[];
}

/** natstorm with its defaults. Each job gets a new cluster: nats-server, Nimbus and one supervisor. */
export class Natstorm implements System {
  readonly name = 'natstorm';
  readonly warmUpStretchMs = 700;

  constructor(private readonly scratch: string) {}

  async run<T>(job: Job, watch: (running: RunningOnNatstorm) => Promise<T>): Promise<T> {
    const file = fileURLToPath(new URL(`../topologies/${job.topology}.ts`, import.meta.url));
    const bundle = await bundleFile({ file, workers: job.workers, args: job.args });
    const { name } = bundle;
    const folder = mkdtempSync(join(this.scratch, 'natstorm-'));
    const undo: (() => Promise<unknown>)[] = [];
    try {
      const server = await startNatsServer({ storeDir: join(folder, 'nats') });
      undo.push(() => server.stop());
      const roots = [server.pid];
      for (const args of [['nimbus'], ['supervisor', '--dir', join(folder, 'supervisor')]]) {
        const daemon = await startDaemon([...args, '--nats', server.url], join(folder, `${args[0]}.log`));
        const exited = once(daemon, 'exit');
        undo.push(() => (daemon.kill(), exited));
        roots.push(daemon.pid!);
      }
      const client = await connect({ servers: server.url });
      undo.push(() => client.close());
      const submittedAt = now();
      const { workers } = await client.submitBundle(bundle);
      undo.push(() => client.kill(name, { drainLimit: '5s' }));
      const workerPids = workers.map(({ pid }) => pid!);
      return await watch({ submittedAt, pids: () => withDescendants(roots), client, name, workerPids });
    } finally {
      for (const step of undo.reverse()) await step();
    }
  }
}

/** A daemon's first output says that it is ready. */
async function startDaemon(args: readonly string[], log: string): Promise<ChildProcess> {
  const child = spawn(process.execPath, [PROGRAM, ...args], {
    stdio: ['ignore', 'pipe', openSync(log, 'a')],
  });
  await new Promise((resolve, reject) => {
    child.stdout!.on('data', resolve);
    child.on('exit', () => reject(new Error(`natstorm ${args[0]} did not start: see ${log}`)));
  });
  return child;
}
