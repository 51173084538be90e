import { Linter } from 'eslint';
import ts from 'typescript-eslint';
import { expect, test } from 'vitest';
import { importCycles } from '../../scripts/import-cycles.js';
import { project } from '../bundle/project.js';

const config = {
  files: ['**/*.ts'],
  languageOptions: { parser: ts.parser },
  plugins: { own: { rules: { importCycles } } },
  rules: { 'own/importCycles': 2 },
};

function complaints(last: string): string[] {
  const first = `import './b.js'; import './c.js';`;
  const cwd = project({ 'a.ts': first, 'b.ts': `import './c.js';`, 'c.ts': last });
  return new Linter({ cwd })
    .verify(first, config, `${cwd}/a.ts`)
    .map(({ message }) => message.split(' is ')[0]);
}

test('two ways to one file are no cycle', () => {
  expect(complaints('export {};')).toEqual([]);
});

test.each([
  `import { a } from './a.js';`,
  `import type { A } from './a.js';`,
  `export * from './a.js';`,
  `await import('./a.js');`,
  `type A = import('./a.js').A;`,
])('%s closes a cycle, and each way round is named', (last) => {
  expect(complaints(last)).toEqual(['a.ts → b.ts → c.ts → a.ts', 'a.ts → c.ts → a.ts']);
});
