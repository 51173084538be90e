import { execFileSync, spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { killWorkers, workersIn } from '../support/real-cluster.js';
import { DEPLOY, readEnvironmentFile, type Secrets } from '../support/secrets.js';

export const UNITS = ['natstorm-nats', 'natstorm-nimbus', 'natstorm-supervisor'];

export interface Identity {
  name: string;
  address: string;
  /** What make-secrets.sh was given. */
  knownAs: string;
}

/**
 * A network namespace with a name of its own and a cable to the bridge. It runs the shipped units' commands with
 * their environments, as systemd would, but with /etc and /var/lib under its own root, and with no quotas.
 */
export class Host {
  /** Keeps the namespaces alive, until its input closes. */
  private readonly holder: ChildProcess;
  private readonly services = new Map<string, ChildProcess>();

  private constructor(
    readonly name: string,
    readonly root: string,
  ) {
    this.holder = spawn('unshare', ['--net', '--uts', 'sh', '-ec', `hostname ${name}; echo; exec cat`]);
  }

  static async install({ name, address, knownAs }: Identity, bridge: string, root: string, secrets: Secrets) {
    const host = new Host(name, root);
    await once(host.holder.stdout, 'data');
    const cable = `ip link add ${name} type veth peer name eth0 netns ${host.holder.pid}`;
    execFileSync('sh', ['-ec', `${cable}; ip link set ${name} master ${bridge} up`]);
    const plug = `ip address add ${address}/24 dev eth0; ip link set eth0 up; ip link set lo up`;
    execFileSync('nsenter', [...host.namespaces, 'sh', '-ec', plug]);

    const settings = join(root, 'etc', 'natstorm');
    cpSync(secrets.path(knownAs), settings, { recursive: true });
    for (const file of ['nats-server.conf', 'nats-cluster.conf'])
      cpSync(join(DEPLOY, file), join(settings, file));
    return host;
  }

  get workers() {
    return workersIn(join(this.root, 'var', 'lib', 'natstorm'));
  }

  start(unit: string) {
    const text = readFileSync(join(DEPLOY, `${unit}.service`), 'utf8').replace(
      /\/etc\/|\/var\/lib\//g,
      `${this.root}$&`,
    );
    const setting = (name: string) =>
      Array.from(text.matchAll(new RegExp(`^${name}=(.*)$`, 'gm')), ([, value]) => value);
    for (const folder of setting('StateDirectory'))
      mkdirSync(join(this.root, 'var', 'lib', folder), { recursive: true, mode: 0o700 });
    const env = Object.assign(
      { PATH: process.env.PATH },
      ...setting('Environment').map((line) => Object.fromEntries([line.split('=')])),
      ...setting('EnvironmentFile')
        .filter((file) => !file.startsWith('-') || existsSync(file.slice(1)))
        .map((file) => readEnvironmentFile(file.replace(/^-/, ''))),
    );
    const log = openSync(join(this.root, `${unit}.log`), 'a');
    const command = [...this.namespaces, ...setting('ExecStart')[0].split(' ')];
    const [cwd = '/'] = setting('WorkingDirectory');
    this.services.set(unit, spawn('nsenter', command, { env, cwd, stdio: ['ignore', log, log] }));
  }

  logOf(unit: string) {
    return readFileSync(join(this.root, `${unit}.log`), 'utf8');
  }

  /** As a monitor on the host would ask. */
  isHealthy(port: number) {
    const ask = `fetch('http://127.0.0.1:${port}/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))`;
    return spawnSync('nsenter', [...this.namespaces, process.execPath, '-e', ask]).status === 0;
  }

  /** Signals the unit's main process only, and resolves to its exit code. */
  async end(unit: string, signal: NodeJS.Signals) {
    const service = this.services.get(unit);
    service.kill(signal);
    const [code] = await once(service, 'exit');
    return code as number | null;
  }

  /** The cable goes first, so that the others hear nothing of it. */
  async loseForGood() {
    execFileSync('ip', ['link', 'set', this.name, 'down']);
    await Promise.all(UNITS.map((unit) => this.end(unit, 'SIGKILL')));
    await killWorkers(this.workers);
  }

  private get namespaces() {
    return ['--target', `${this.holder.pid}`, '--net', '--uts'];
  }
}
