import { spawn } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';

export interface NatsServerOptions {
  /** Where JetStream keeps its files. Without one, the server runs without JetStream. */
  readonly storeDir: string | undefined;
  /** By default, a free one. */
  readonly port?: number | undefined;
  readonly args?: readonly string[] | undefined;
  /** Keeps a terminal's Ctrl-C from reaching the server, so that it can be stopped last. */
  readonly detached?: boolean | undefined;
}

export interface NatsServer {
  readonly url: string;
  readonly port: number;
  readonly pid: number;
  readonly version: string;
  /** Resolves when the process has ended, for whatever reason. */
  readonly exited: Promise<void>;
  stop(): Promise<void>;
}

const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 5000;
const INSTALL_ADVICE =
  'install it (apt install nats-server, brew install nats-server, or see https://nats.io/download), or name the program in NATS_SERVER';

/** NATS_SERVER, else the first on PATH, else Debian's, whose folder is not on an ordinary user's PATH. */
export function findNatsServer(env: NodeJS.ProcessEnv = process.env): string {
  if (env.NATS_SERVER) return env.NATS_SERVER;
  const folders = [...(env.PATH ?? '').split(delimiter).filter(Boolean), '/usr/sbin'];
  const program = process.platform === 'win32' ? 'nats-server.exe' : 'nats-server';
  const found = folders.map((folder) => join(folder, program)).find(isExecutable);
  if (!found) throw new Error(`nats-server was not found: ${INSTALL_ADVICE}`);
  return found;
}

/** Starts nats-server on loopback, and resolves when it takes connections. It ends when this process exits. */
export async function startNatsServer(options: NatsServerOptions): Promise<NatsServer> {
  const program = findNatsServer();
  const jetStream = options.storeDir === undefined ? [] : ['--jetstream', '--store_dir', options.storeDir];
  // Given -1, the server picks a free port itself, so nothing can take it in between.
  const args = [
    '--addr',
    '127.0.0.1',
    '--port',
    String(options.port || -1),
    ...jetStream,
    ...(options.args ?? []),
  ];
  const child = spawn(program, args, { stdio: ['ignore', 'ignore', 'pipe'], detached: options.detached });
  const terminate = (): void => void child.kill('SIGTERM');
  process.on('exit', terminate);
  const exited = new Promise<void>((resolve) => {
    child.on('close', () => {
      process.off('exit', terminate);
      resolve();
    });
  });
  const stop = async (): Promise<void> => {
    terminate();
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await exited;
    clearTimeout(timer);
  };

  const startUp = new StartUpLog();
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      timer = setTimeout(
        () =>
          reject(
            new Error(`nats-server was not ready within ${START_TIMEOUT_MS / 1000} s: ${startUp.complaint}`),
          ),
        START_TIMEOUT_MS,
      );
      child.on('error', (error) =>
        reject(new Error(`cannot run ${program} (${error.message}): ${INSTALL_ADVICE}`)),
      );
      void exited.then(() => reject(new Error(`nats-server did not start: ${startUp.complaint}`)));
      // Read for as long as it runs: a full pipe would block the server.
      createInterface({ input: child.stderr }).on('line', (line) => {
        if (startUp.read(line)) resolve();
      });
    });
  } catch (error) {
    await stop();
    throw error;
  } finally {
    clearTimeout(timer);
  }
  const { port, version } = startUp;
  return { url: `nats://127.0.0.1:${port}`, port, pid: child.pid!, version, exited, stop };
}

class StartUpLog {
  port = 0;
  version = '';
  private first: string | undefined;
  private fatal: string | undefined;

  /** A fatal error is logged as such; a bad option is reported before anything else. */
  get complaint(): string {
    return this.fatal ?? this.first ?? 'it printed nothing';
  }

  /** Returns whether the server is now ready. */
  read(line: string): boolean {
    this.first ??= line;
    this.fatal ??= /\[FTL\] (.*)/.exec(line)?.[1];
    this.version ||= /Version:\s+(\S+)/.exec(line)?.[1] ?? '';
    this.port ||= Number(/Listening for client connections on \S+:(\d+)/.exec(line)?.[1] ?? 0);
    return line.endsWith('Server is ready');
  }
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
