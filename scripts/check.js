// `npm run check`. What comes before the tests is mostly one thread each, so it runs side by side.
import { fail, run } from './command.js';

async function sideBySide(...scripts) {
  const passed = await Promise.all(scripts.map((script) => run('npm', ['run', script])));
  const failed = scripts.filter((_, index) => !passed[index]);
  if (failed.length > 0) fail(`${failed.join(' and ')} failed: see above.`);
}

await sideBySide('build');
await sideBySide('install-programs', 'lint', 'typecheck');
// Not `npm test`, which would build again.
if (!(await run('npm', ['exec', '--no', '--', 'vitest', 'run']))) fail('The tests failed: see above.');
