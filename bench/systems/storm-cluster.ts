import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { openSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { signal } from '../../src/platform/processes.js';
import { withDescendants } from '../measure/processes.js';
import { now } from '../measure/protocol.js';
import { until } from '../measure/until.js';
import { TOPOLOGIES_JAR, writeStormHome } from './storm-home.js';
import { TUNED } from './storm-sweeps.js';
import type { Job, Running, Settings, System } from './system.js';

const ZOOKEEPER = 'org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain';

type Java = ChildProcessByStdio<Writable, Readable, null>;

/** ZooKeeper, Nimbus and a supervisor, which serve every run and are frozen in between. They end with the session. */
export class StormCluster {
  private readonly daemons: readonly number[];
  /** A client, whose CPU and memory are not counted. */
  private readonly submitter: Java;
  private readonly answers: AsyncIterator<string>;
  private jobs = 0;

  private constructor(private readonly home: string) {
    writeStormHome(home);
    // The heaps are those of Storm's defaults.
    this.daemons = [
      this.java('zookeeper', ['-Xmx256m', ZOOKEEPER, join(home, 'conf', 'zoo.cfg')]),
      this.java('nimbus', ['-Xmx1024m', 'org.apache.storm.daemon.nimbus.Nimbus']),
      this.java('supervisor', ['-Xmx256m', 'org.apache.storm.daemon.supervisor.Supervisor']),
    ].map(({ pid }) => pid!);
    this.submitter = this.java(
      'submitter',
      [`-Dstorm.jar=${TOPOLOGIES_JAR}`, 'bench.Submitter'],
      [TOPOLOGIES_JAR],
    );
    this.answers = createInterface({ input: this.submitter.stdout })[Symbol.asyncIterator]();
  }

  static async start(scratch: string): Promise<StormCluster> {
    console.error('Starting ZooKeeper, Nimbus and a supervisor for Storm.');
    const cluster = new StormCluster(join(scratch, 'storm'));
    await cluster.ask({ command: 'ready' });
    cluster.signalAll('SIGSTOP');
    return cluster;
  }

  with(settings: Settings): System {
    return {
      name: 'storm',
      run: (job, watch) => this.run(job, { ...TUNED, ...settings }, watch),
    };
  }

  private async run<T>(job: Job, settings: Settings, watch: (running: Running) => Promise<T>): Promise<T> {
    const name = `${job.topology}-${++this.jobs}`;
    const pids = (): number[] => withDescendants(this.daemons);
    this.signalAll('SIGCONT');
    try {
      await this.ask({ command: 'ready' });
      const submittedAt = now();
      await this.ask({ command: 'submit', name, ...job, settings });
      try {
        return await watch({ submittedAt, pids });
      } finally {
        await this.ask({ command: 'kill', name });
        await until("Storm's workers to end", () => pids().length === this.daemons.length);
      }
    } finally {
      this.signalAll('SIGSTOP');
    }
  }

  private async ask(request: {
    readonly command: string;
    readonly [member: string]: unknown;
  }): Promise<void> {
    this.submitter.stdin.write(`${JSON.stringify(request)}\n`);
    const { value = 'its client has ended' } = (await this.answers.next()) as { value?: string };
    if (value !== 'ok') throw new Error(`Storm failed at "${request.command}": ${value}`);
  }

  private signalAll(name: NodeJS.Signals): void {
    for (const pid of [...this.daemons, this.submitter.pid!]) signal(pid, name);
  }

  private java(name: string, args: readonly string[], jars: readonly string[] = []): Java {
    const { home } = this;
    const options = [
      ['-cp', [join(home, 'lib', '*'), join(home, 'conf'), ...jars].join(':')],
      [`-Dstorm.home=${home}`, `-Dstorm.log.dir=${join(home, 'logs')}`, `-Dlogfile.name=${name}.log`],
      [`-Dlog4j.configurationFile=${join(home, 'log4j2', 'cluster.xml')}`, `-Djava.io.tmpdir=${home}`],
    ].flat();
    const errors = openSync(join(home, 'logs', `${name}.err`), 'a');
    return spawn('java', [...options, ...args], { cwd: home, stdio: ['pipe', 'pipe', errors] }) as Java;
  }
}
