import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Runs a command in the project's folder, saying so first. Resolves to whether it succeeded. */
export function run(command, args) {
  console.error(`> ${[command, ...args].join(' ')}`);
  // On Windows, npm is a batch file.
  const child = spawn(command, args, { cwd: root, stdio: 'inherit', shell: process.platform === 'win32' });
  return new Promise((resolve) =>
    child.on('error', () => resolve(false)).on('exit', (code) => resolve(code === 0)),
  );
}

export function fail(message) {
  console.error(message);
  process.exit(1);
}
