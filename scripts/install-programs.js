// Installs the programs that the tests need, if they are missing.
import { spawnSync } from 'node:child_process';
import { fail, run } from './command.js';

const runs = (program) => spawnSync(program, ['--version']).status === 0;

function install(name) {
  if (runs('apt-get')) {
    const apt = (...args) =>
      process.getuid() === 0 ? run('apt-get', args) : run('sudo', ['apt-get', ...args]);
    // One broken source fails the update, yet the package may well be found.
    apt('update', '-qq');
    return apt('install', '-y', '-qq', '--no-install-recommends', name);
  }
  return runs('brew') && run('brew', ['install', name]);
}

const named = process.env.NATS_SERVER;
if (named) {
  if (!runs(named)) fail(`NATS_SERVER names ${named}, which does not run: correct it, or unset it.`);
} else if (!['nats-server', '/usr/sbin/nats-server'].some(runs)) {
  console.error('The tests need nats-server, which is missing; installing it with apt or Homebrew.');
  if (!install('nats-server')) {
    fail(
      'nats-server could not be installed: get it from https://nats.io/download, and put it on PATH or name it in NATS_SERVER.',
    );
  }
}
