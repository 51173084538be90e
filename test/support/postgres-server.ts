import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { findPostgres } from '../../scripts/programs.js';
import { eventually } from './cli-process.js';
import { reservePort } from './ports.js';

const NOBODY = 65_534;

/** A real PostgreSQL on loopback, in a temporary folder. It trusts the user "test", with any password. */
export class TestPostgres {
  readonly url: string;
  private readonly folder = mkdtempSync(join(tmpdir(), 'natstorm-postgres-'));
  private readonly pool: pg.Pool;
  private readonly user = unprivileged(this.folder);
  private readonly onExit = () => this.server?.kill('SIGQUIT');
  private server;
  private exited;

  private constructor(
    private readonly port: number,
    private readonly durable: boolean,
  ) {
    this.url = `postgres://test:hunter2@127.0.0.1:${port}/postgres`;
    this.pool = new pg.Pool({ connectionString: this.url }).on('error', () => {});
    process.on('exit', this.onExit);
  }

  /** Unless `durable`, its commits survive its own crash but not the machine's. */
  static async start({ durable = false } = {}) {
    const postgres = new TestPostgres(await reservePort(), durable);
    const flags = ['--username=test', '--auth=trust', '--encoding=UTF8', '--no-locale', '--no-sync'];
    const { status, stderr } = spawnSync(...postgres.command('initdb', flags));
    if (status !== 0) throw new Error(`initdb failed: ${stderr}`);
    await postgres.resume();
    return postgres;
  }

  async query(text: string, values?: unknown[]) {
    return (await this.pool.query(text, values)).rows;
  }

  /** The first column of each row. */
  async column(text: string, values?: unknown[]) {
    return (await this.query(text, values)).map((row) => Object.values(row)[0]);
  }

  /** Ends it with no shutdown, so that it next starts with crash recovery. */
  async crash() {
    this.server.kill('SIGQUIT');
    await this.exited;
  }

  async resume() {
    const fsync = this.durable ? 'on' : 'off';
    const flags = ['-h', '127.0.0.1', '-p', `${this.port}`, '-k', '', '-c', `fsync=${fsync}`];
    let log = '';
    this.server = spawn(...this.command('postgres', flags));
    this.server.stderr.on('data', (text) => (log = (log + text).slice(-2000)));
    this.exited = once(this.server, 'exit');
    await eventually('PostgreSQL to start', () => {
      if (this.server.exitCode !== null) throw new Error(`PostgreSQL did not start: ${log}`);
      return this.query('select').catch(() => false);
    });
  }

  async stop() {
    await this.pool.end();
    await this.crash();
    process.off('exit', this.onExit);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  private command(name: string, flags: string[]) {
    const found = findPostgres(name);
    if (!found) throw new Error('PostgreSQL is not installed: "npm run check" installs it');
    const { prefix = [], ...ids } = this.user;
    const [program, ...args] = [...prefix, found, '-D', this.folder, ...flags];
    return [program, args, { ...ids, cwd: this.folder, stdio: ['ignore', 'ignore', 'pipe'] }] as const;
  }
}

/** PostgreSQL refuses to run as root. */
function unprivileged(folder: string) {
  if (process.getuid() !== 0) return {};
  try {
    chownSync(folder, NOBODY, NOBODY);
    return { uid: NOBODY, gid: NOBODY };
  } catch (error) {
    if (error.code !== 'EINVAL') throw error;
    // This user namespace, the benchmark's, has no user but root. One within it can give root another name.
    return { prefix: ['unshare', `--map-user=${NOBODY}`, `--map-group=${NOBODY}`] };
  }
}
