// The lint rule that forbids a cycle of imports among files, imports of types included.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import ts from 'typescript';
import { onEachImport } from './import-visitor.js';

/** The source file that a relative import names, if there is one. */
function sourceOf(importer, specifier) {
  if (!specifier.startsWith('.')) return undefined;
  const path = resolve(dirname(importer), specifier);
  return [path.replace(/\.js$/, '.ts'), path.replace(/\.js$/, '.tsx')].find(existsSync);
}

const importsByFile = new Map();

function importsOf(file) {
  if (!importsByFile.has(file)) {
    const { importedFiles } = ts.preProcessFile(readFileSync(file, 'utf8'));
    importsByFile.set(
      file,
      importedFiles.flatMap(({ fileName }) => sourceOf(file, fileName) ?? []),
    );
  }
  return importsByFile.get(file);
}

/** The shortest chain of imports from one file to another, with both ends. */
function chainBetween(start, goal) {
  const chains = new Map([[start, [start]]]);
  for (const [file, chain] of chains) {
    if (file === goal) return chain;
    for (const next of importsOf(file)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return undefined;
}

export const importCycles = {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const { filename, cwd } = context;
    // An editor's linter outlives changes to a file, and lints that file after each.
    importsByFile.delete(filename);
    return onEachImport(({ source }, specifier) => {
      const imported = sourceOf(filename, specifier);
      const chain = imported && chainBetween(imported, filename);
      if (!chain) return;
      const cycle = [filename, ...chain].map((file) => relative(cwd, file)).join(' → ');
      context.report({
        node: source,
        message: `${cycle} is a cycle: move what these files share into one below them`,
      });
    });
  },
};
