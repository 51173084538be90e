// `npm run check`. What comes before the tests is mostly one thread each, so it runs side by side.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fail, root } from './command.js';

async function passes(...args) {
  const [code] = await once(spawn('npm', args, { cwd: root, stdio: 'inherit' }), 'exit');
  return code === 0;
}

async function sideBySide(...scripts) {
  const passed = await Promise.all(scripts.map((script) => passes('run', script)));
  const failed = scripts.filter((_, index) => !passed[index]);
  if (failed.length > 0) fail(`${failed.join(' and ')} failed: see above.`);
}

await sideBySide('build');
await sideBySide('install-programs', 'lint', 'typecheck');
await sideBySide('test');
