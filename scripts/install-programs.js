// Installs the programs that the tests need, if they are missing.
import { fail, run } from './command.js';
import { findChromium, findPostgres, runs } from './programs.js';
import { canMakeEnvironments, hasPystorm, installPystorm } from './pystorm.js';

const named = process.env.NATS_SERVER;
if (named && !runs(named)) fail(`NATS_SERVER names ${named}, which does not run: correct it, or unset it.`);

/** By the names of their packages. */
const PROGRAMS = [
  {
    apt: 'nats-server',
    brew: 'nats-server',
    found: () => named || ['nats-server', '/usr/sbin/nats-server'].some(runs),
  },
  { apt: 'postgresql', brew: 'postgresql@17', found: () => findPostgres() },
  { apt: 'redis-server', brew: 'redis', found: () => runs('redis-server') },
  { apt: 'chromium', brew: 'google-chrome', found: findChromium },
  { apt: 'python3-venv', brew: 'python', found: canMakeEnvironments },
];

async function install(programs) {
  if (runs('apt-get')) {
    const apt = (...args) => {
      const command = ['DEBIAN_FRONTEND=noninteractive', 'apt-get', ...args];
      return process.getuid() === 0 ? run('env', command) : run('sudo', ['env', ...command]);
    };
    // One broken source fails the update, yet the packages may well be found.
    await apt('update', '-qq');
    await apt('install', '-y', '-qq', '--no-install-recommends', ...programs.map(({ apt }) => apt));
  } else if (runs('brew')) await run('brew', ['install', ...programs.map(({ brew }) => brew)]);
}

const stillMissing = (programs) => programs.filter(({ found }) => !found());
const namesOf = (programs) => programs.map(({ apt }) => apt).join(', ');

const missing = stillMissing(PROGRAMS);
if (missing.length > 0) {
  console.error(`The tests need ${namesOf(missing)}; installing with apt or Homebrew.`);
  await install(missing);
  const left = stillMissing(missing);
  if (left.length > 0) fail(`${namesOf(left)} could not be installed: install by hand, and add to PATH.`);
}

if (!hasPystorm() && !(await installPystorm()))
  fail('pystorm could not be installed from PyPI: see the error above.');
