import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';

const NAMESPACES = ['--map-root-user', '--net', '--pid', '--mount-proc', '--fork', '--kill-child'];

/**
 * Runs a command in namespaces of its own, and resolves to its exit code. The only network there is a private
 * loopback, as Storm has no setting that keeps its ports off the others. And when the command or this process
 * ends, in whatever way, the kernel ends every process that was started there.
 */
export async function runIsolated(command: readonly string[]): Promise<number | 'interrupted'> {
  const trial = spawnSync('unshare', [...NAMESPACES, 'true'], { encoding: 'utf8' });
  if (trial.status !== 0) {
    throw new Error(`cannot make namespaces (${trial.stderr.trim()}): allow user namespaces, or run as root`);
  }
  // The shell stays, as process 1, to collect orphans.
  const script = 'ip link set lo up && "$@"; exit $?';
  const args = ['--pdeathsig', 'KILL', 'unshare', ...NAMESPACES, 'sh', '-c', script, 'sh', ...command];
  const child = spawn('setpriv', args, { stdio: ['ignore', 'inherit', 'inherit'], detached: true });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill('SIGKILL'));
  const [code] = (await once(child, 'exit')) as [number | null];
  return code ?? 'interrupted';
}
