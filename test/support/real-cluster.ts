import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, type Connection, type ConnectOptions } from '../../src/client/index.js';
import { birthmarkOf, signal } from '../../src/platform/processes.js';
import { hasErrorCode } from '../../src/platform/errors.js';
import { CliProcess, eventually, isAlive, type CliOptions } from './cli-process.js';
import { startNatsCluster, TestNatsServer, type TestServerOptions } from './nats-server.js';

export interface RealClusterOptions {
  /** Named s1, s2 and so on. 2 by default. */
  supervisors?: number;
  /** For each supervisor. 4 by default. */
  slots?: number;
  nimbuses?: number;
  /** Three NATS servers in place of one. */
  clustered?: boolean;
  /** Starts them in place of the usual ones. */
  startServers?: () => Promise<TestNatsServer[]>;
  /** Further flags for every daemon. */
  daemonArgs?: string[];
  supervisorArgs?: string[];
  /** The script that daemons run, in place of the command's own. */
  bin?: string;
  /** For the single server. */
  server?: TestServerOptions;
  /** The credentials of `client`. */
  access?: ConnectOptions;
  /** For daemons, and so for workers. */
  env?: Record<string, string>;
}

/** A Nimbus or a supervisor, which can be crashed, frozen and started again. */
export class Daemon {
  process: CliProcess;

  constructor(private readonly launch: () => CliProcess) {}

  get pid() {
    return this.process.pid;
  }

  /** Kills it if it runs, then starts it and waits until it is ready. */
  async restart() {
    await this.process?.kill();
    this.process = this.launch();
    await this.process.printed(/ is ready in cluster /);
    return this;
  }

  /** kill -9. A supervisor's workers live on. */
  kill() {
    return this.process.kill();
  }

  /** SIGTERM, and waits for the exit. */
  terminate() {
    this.process.signal('SIGTERM');
    return this.process.exited;
  }

  freeze() {
    this.process.signal('SIGSTOP');
  }

  thaw() {
    this.process.signal('SIGCONT');
  }
}

/** nats-server, Nimbus and supervisors as real processes, on free loopback ports. It needs `npm run build`. */
export class RealCluster {
  /** Removed at the end. Tests may keep their own files here. */
  readonly folder = mkdtempSync(join(tmpdir(), 'natstorm-cluster-'));
  readonly nimbuses: Daemon[] = [];
  readonly supervisors = new Map<string, Daemon>();
  servers: TestNatsServer[] = [];
  client: Connection;
  private readonly processes: CliProcess[] = [];
  private readonly onExit = () => this.killEverything();

  private constructor(private readonly options: RealClusterOptions) {
    process.on('exit', this.onExit);
  }

  static async start(options: RealClusterOptions = {}) {
    const { supervisors = 2, nimbuses = 1, clustered, startServers } = options;
    const cluster = new RealCluster(options);
    try {
      if (startServers) cluster.servers = await startServers();
      else if (clustered) cluster.servers = (await startNatsCluster(() => options.server?.config)).servers;
      else cluster.servers = [await TestNatsServer.start(options.server)];
      await Promise.all([
        ...Array.from({ length: nimbuses }, () => cluster.addNimbus()),
        ...Array.from({ length: supervisors }, (_, index) => cluster.addSupervisor(`s${index + 1}`)),
      ]);
      cluster.client = await connect({ servers: cluster.url, ...options.access });
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  /** As NATS_URL takes it. */
  get url() {
    return this.servers.map((server) => server.url).join();
  }

  addNimbus() {
    const nimbus = this.daemon(['nimbus']);
    this.nimbuses.push(nimbus);
    return nimbus.restart();
  }

  addSupervisor(id: string, slots = this.options.slots ?? 4, options?: CliOptions) {
    const flags = [
      '--id',
      id,
      '--slots',
      `${slots}`,
      '--dir',
      this.folderOf(id),
      ...(this.options.supervisorArgs ?? []),
    ];
    const supervisor = this.daemon(['supervisor', ...flags], options);
    this.supervisors.set(id, supervisor);
    return supervisor.restart();
  }

  folderOf(supervisor: string) {
    return join(this.folder, 'supervisors', supervisor);
  }

  /** Starts a command against this cluster. */
  spawn(args: string[], options: CliOptions = {}) {
    const child = new CliProcess(args, { ...options, env: { NATS_URL: this.url, ...options.env } });
    this.processes.push(child);
    return child;
  }

  /** Runs a command to its end, whatever its exit code. */
  cli(...args: string[]) {
    return this.spawn(args).exited;
  }

  /** Runs a command that must succeed, and resolves to its output. */
  async run(...args: string[]) {
    const { code, stdout, stderr } = await this.cli(...args);
    if (code !== 0) throw new Error(`natstorm ${args.join(' ')} exited with ${code}: ${stderr}`);
    return stdout;
  }

  async json(...args: string[]) {
    return JSON.parse(await this.run(...args, '--json'));
  }

  /** The live workers of one supervisor or of all, whether or not their supervisor still runs. */
  workers(supervisor?: string) {
    const ids = supervisor ? [supervisor] : [...this.supervisors.keys()];
    return ids.flatMap((id) => workersIn(this.folderOf(id)));
  }

  /** What a topology's workers have printed. */
  workerOutput(topology: string) {
    return [...this.supervisors.keys()]
      .flatMap((id) => filesIn(join(this.folderOf(id), 'logs', topology)))
      .map((file) => readFileSync(file, 'utf8'))
      .join('')
      .replace(/^\{.*"console":true.*\}$/gm, (line) => JSON.parse(line).msg);
  }

  /** kill -9 of a supervisor and its workers. */
  async killHost(id: string) {
    await this.supervisors.get(id).kill();
    await killWorkers(this.workers(id));
  }

  /** kill -9 of every server, daemon and worker. */
  async killAll() {
    await Promise.all(this.serversAndDaemons().map((process) => process.kill()));
    await killWorkers(this.workers());
  }

  async restartAll() {
    await Promise.all(this.serversAndDaemons().map((process) => process.restart()));
  }

  async stop() {
    await this.client?.close();
    await Promise.all(this.processes.map((child) => child.kill()));
    await killWorkers(this.workers());
    await Promise.all(this.servers.map((server) => server.stop()));
    this.killEverything();
    process.off('exit', this.onExit);
  }

  private serversAndDaemons() {
    return [...this.servers, ...this.nimbuses, ...this.supervisors.values()];
  }

  private daemon(args: string[], options?: CliOptions) {
    const { daemonArgs = [], env, bin } = this.options;
    return new Daemon(() => this.spawn([...args, ...daemonArgs], { env, bin, ...options }));
  }

  private killEverything() {
    for (const child of this.processes) child.signalGroup('SIGKILL');
    for (const { pid } of this.workers()) signal(-pid, 'SIGKILL');
    rmSync(this.folder, { recursive: true, force: true });
  }
}

export interface LiveWorker {
  pid: number;
  topology: string;
  supervisor: string;
  slot: number;
}

/** From the pid files in a supervisor's folder. */
export function workersIn(folder: string): LiveWorker[] {
  return filesIn(join(folder, 'workers'))
    .filter((file) => file.endsWith('.pid'))
    .flatMap((file) => {
      // The supervisor may be writing or removing it.
      const text = unlessMissing(() => readFileSync(file, 'utf8'));
      if (!text) return [];
      const { pid, birthmark, order } = JSON.parse(text);
      const { topology, supervisor, slot } = order;
      return birthmarkOf(pid) === birthmark ? [{ pid, topology, supervisor, slot }] : [];
    });
}

export async function killWorkers(workers: LiveWorker[]) {
  for (const { pid } of workers) signal(-pid, 'SIGKILL');
  await eventually('the killed workers to go', () => !workers.some(({ pid }) => isAlive(pid)));
}

function filesIn(folder: string) {
  const entries = unlessMissing(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return entries.filter((entry) => entry.isFile()).map(({ name }) => join(folder, name));
}

export function unlessMissing<T>(read: () => T) {
  try {
    return read();
  } catch (error) {
    if (!hasErrorCode(error, 'ENOENT')) throw error;
  }
}
