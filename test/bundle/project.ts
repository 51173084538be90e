import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A folder with these files, which lasts as long as the test. */
export function project(files: Record<string, string | Uint8Array> = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'natstorm-project-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A topology's file. `top` starts on line 2; if it is one line, `build` starts on line 4. */
export function source({ top = '', build = '', nextTuple = '', options = '{}' } = {}) {
  return `import { spout, topology } from 'natstorm';
${top}
export default topology('sample', (t, args) => {
  ${build}
  t.spout('s', spout({ fields: ['n'], nextTuple() {
    ${nextTuple}
  } }));
}, ${options});
`;
}
