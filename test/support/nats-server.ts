import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startNatsServer, type NatsServer, type NatsServerOptions } from '../../src/platform/nats-server.js';
import { reservePort } from './ports.js';

export interface TestServerOptions {
  jetStream?: boolean;
  port?: number;
  args?: string[];
  /** The text of a configuration file. */
  config?: string;
}

/** A real nats-server in a temporary folder, which a test can crash and freeze. */
export class TestNatsServer {
  private running = true;

  private constructor(
    private server: NatsServer,
    private readonly options: NatsServerOptions,
    readonly folder: string,
  ) {}

  static async start({ jetStream = true, port, args = [], config }: TestServerOptions = {}) {
    const folder = await mkdtemp(join(tmpdir(), 'natstorm-nats-'));
    const file = join(folder, 'server.conf');
    if (config) await writeFile(file, config);
    const options = {
      storeDir: jetStream ? folder : undefined,
      // Reserved, so that it is still free at a restart.
      port: port ?? (await reservePort()),
      args: config ? ['-c', file, ...args] : args,
    };
    try {
      return new TestNatsServer(await startNatsServer(options), options, folder);
    } catch (error) {
      await rm(folder, { recursive: true });
      throw error;
    }
  }

  get url() {
    return this.server.url;
  }

  get port() {
    return this.server.port;
  }

  get pid() {
    return this.server.pid;
  }

  get version() {
    return this.server.version;
  }

  /** kill -9. */
  async kill() {
    if (this.running) process.kill(this.pid, 'SIGKILL');
    this.running = false;
    await this.server.exited;
  }

  /** Lame-duck mode: it tells its clients to leave, and exits by itself. */
  async retire() {
    process.kill(this.pid, 'SIGUSR2');
    await this.server.exited;
    this.running = false;
  }

  /** Kills it if it runs, then starts it on the same port and store. */
  async restart() {
    await this.kill();
    this.server = await startNatsServer(this.options);
    this.running = true;
  }

  /** A signal takes effect only when one of the threads runs, and until then the others would go on answering. */
  freeze() {
    process.kill(this.pid, 'SIGSTOP');
    while (!isStopped(this.pid)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }

  thaw() {
    process.kill(this.pid, 'SIGCONT');
  }

  /** Ends it, frozen or not, and removes its files. */
  async stop() {
    await this.kill();
    await rm(this.folder, { recursive: true, force: true });
  }
}

function isStopped(pid: number) {
  if (process.platform !== 'linux') return execFileSync('ps', ['-o', 'stat=', '-p', `${pid}`]).includes('T');
  const threads = `/proc/${pid}/task`;
  return readdirSync(threads).every((id) =>
    /\) [TtZ] /.test(readFileSync(join(threads, id, 'stat'), 'utf8')),
  );
}

export interface TestNatsCluster {
  /** Named n0, n1 and n2. */
  servers: TestNatsServer[];
  urls: string[];
  stop(): Promise<void>;
}

/** Three servers, which may still be electing a leader when this resolves. */
export async function startNatsCluster(config?: (index: number) => string): Promise<TestNatsCluster> {
  const routes = (await Promise.all([0, 1, 2].map(reservePort))).map((port) => `nats://127.0.0.1:${port}`);
  const servers: TestNatsServer[] = [];
  const stop = async () => void (await Promise.all(servers.map((server) => server.stop())));
  try {
    for (const [index, route] of routes.entries()) {
      const args = [
        '--name',
        `n${index}`,
        '--cluster_name',
        'test',
        '--cluster',
        route,
        '--routes',
        routes.join(),
      ];
      servers.push(await TestNatsServer.start({ args, config: config?.(index) }));
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { servers, urls: servers.map((server) => server.url), stop };
}
