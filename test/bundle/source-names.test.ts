import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { compile } from '../../src/bundle/compile.js';
import { project } from './project.js';

/** Declares every name at the top level, so that the bundler renames each use of it elsewhere. */
const CLASHING = `
  export class Created { static make() { return new Created(); } }
  export class Plain {}
  export function visit() { return 'outer'; }
  export const next = () => 1, step = 2, Local = 3, again = 4, aNameThatIsLongerThanTheCallThatItReplaces = 5;
  export default function () {}`;

/** Prints the list that `body` returns: as plain Node runs it, and as bundled. */
async function bothWays(body: string, top = '') {
  const folder = project({
    'other.mjs': CLASHING,
    'main.mjs': `import * as other from './other.mjs'; import { visit as outer } from './other.mjs';
      ${top}
      function hot() { ${body} }
      console.log(JSON.stringify([Object.keys(other).length, ...hot()]));`,
  });
  const { code } = await compile(join(folder, 'main.mjs'), []);
  writeFileSync(join(folder, 'bundled.mjs'), code);
  const run = (file: string) => JSON.parse(execFileSync(process.execPath, [join(folder, file)]).toString());
  return { plain: run('main.mjs'), bundled: run('bundled.mjs') };
}

test('classes and functions have the names that they have unbundled', async () => {
  const { plain, bundled } = await bothWays(
    `function visit() { return outer(); }
     return [Created, other.Created, Created.make().constructor, Plain, other.Plain, other.visit, other.default,
       next, other.next, Own, visit].map(({ name }) => name).concat(Created.early, visit());`,
    `class Created { static early = this.name; static make() { return new Created(); } }
     class Plain {}
     class Own { static name = 'chosen'; }
     function next() {}`,
  );
  expect(bundled).toEqual(plain);
  expect(plain).toContain('Created');
});

test('what a function makes on each call is named by syntax alone', async () => {
  const { plain, bundled } = await bothWays(`
    const next = () => 1, free = async () => {}, aNameThatIsLongerThanTheCallThatItReplaces = function* () {};
    let step; step ??= function () {};
    function visit(n) { return n ? visit(n - 1) : { visit }; }
    class Local { field = () => {}; static make() { return new Local(); } }
    const { Plain = class {} } = {};
    const object = { member: () => {}, 'a-b': () => {}, again: function again() { return again; } };
    const made = [next, free, aNameThatIsLongerThanTheCallThatItReplaces, step, visit(2).visit, Local,
      Local.make().field, Plain, object.member, object['a-b'], object.again(), [() => {}][0]];
    return [...made.map(({ name }) => name), hot.toString().search(/__name[(]/) >= 0];`);
  expect(bundled).toEqual(plain);
  expect(plain.at(-1)).toBe(false);
});
