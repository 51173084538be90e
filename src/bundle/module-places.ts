/**
 * Gives each module that asks where it lies, by `import.meta` or `__dirname`, a place of its own in the
 * unpacked bundle. The user's modules lie among the assets. A package's lie beside the data files that they name.
 */
import { readFile, stat } from 'node:fs/promises';
import { dirname, extname, join, posix } from 'node:path';
import type { AnyNode, Program } from 'acorn';
import type { Metafile } from 'esbuild';
import type { Asset, PlacedPackage } from './format.js';
import { ASSETS_FOLDER, isAssetName, packageOf, PACKAGES_FOLDER } from './layout.js';
import { nameOf, walk, type Edit, type Syntax } from './syntax.js';

export interface Places {
  readonly edits: Edit[];
  /** One line of code that defines what the edits refer to. */
  readonly definitions: string;
  readonly packages: PlacedPackage[];
  readonly packageFiles: Asset[];
}

// The build rewrites natstorm's own mentions of a module's URL, in strings too, so this spells it otherwise.
const DEFINE_PLACE = `import { fileURLToPath as __natstormPath, URL as __natstormURL } from 'node:url';
const __natstormPlace = (path, url = new __natstormURL(path, import.meta['url']).href) =>
({ ...import.meta, url, filename: __natstormPath(url), dirname: __natstormPath(new __natstormURL('.', url)).slice(0, -1) });`;

/** A copy of a script would lack what the script imports, so a package that runs one must be external. */
const CODE = /^\.(?:[cm]?[jt]s|node)$/;

export async function placeModules(syntax: Syntax, metafile: Metafile, project: string): Promise<Places> {
  const edits: Edit[] = [];
  const definitions: string[] = [];
  const packages = new Map<string, PlacedPackage>();
  const packageFiles = new Map<string, Asset>();
  const importers = importersOf(metafile);

  for (const [input, { metas, lookups, texts }] of modulesOf(syntax, metafile)) {
    if (metas.length + lookups.length === 0) continue;
    let place = posix.join(ASSETS_FOLDER, input.replace(/^(?:\.\.\/)+/, '../'));
    const found = packageOf(input);
    if (found) {
      const { folder, name } = found;
      if (!packages.has(folder)) packages.set(folder, { via: directImportOf(input, importers), modules: [] });
      // Numbered, since a project may hold two versions of a package.
      const home = `${[...packages.keys()].indexOf(folder)}/node_modules/${name}`;
      const module = posix.relative(folder, input);
      packages.get(folder)!.modules.push(`node_modules/${name}/${module}`);
      place = posix.join(PACKAGES_FOLDER, home, module);
      for (const text of metas.length > 0 ? texts : []) {
        const file = posix.join(dirname(module), text);
        const data = await readDataFile(join(project, folder), file);
        if (data !== undefined)
          packageFiles.set(`${home}/${file}`, { name: `${home}/${file}`, mode: 0o755, data });
      }
    }
    if (metas.length === 0) continue;
    // As short as `import.meta`, to keep the columns.
    const variable = `$natstorm${definitions.length.toString(36)}`;
    const url = place.split('/').map(encodeURIComponent).join('/');
    definitions.push(`const ${variable} = __natstormPlace(${JSON.stringify(url)});`);
    for (const { start, end } of metas) edits.push({ start, end, text: variable });
  }
  return {
    edits,
    definitions: edits.length > 0 ? [...DEFINE_PLACE.split('\n'), ...definitions].join(' ') : '',
    packages: [...packages.values()],
    packageFiles: [...packageFiles.values()],
  };
}

interface Module {
  /** Each `import.meta`. */
  readonly metas: AnyNode[];
  /** Each look-up of a module that is left until run time, when the bundle cannot serve it. */
  readonly lookups: AnyNode[];
  /** The strings in it that could be a file's name. */
  readonly texts: Set<string>;
}

/** esbuild heads each module's part of its output with a comment that names the input. */
function modulesOf({ root, comments }: Syntax, { inputs }: Metafile): Map<string, Module> {
  const heads = comments.filter(
    ({ type, value }) => type === 'Line' && Object.hasOwn(inputs, value.slice(1)),
  );
  const modules = new Map<string, Module>();
  for (const { value } of heads) modules.set(value.slice(1), { metas: [], lookups: [], texts: new Set() });
  let head = -1;
  for (const statement of (root as Program).body) {
    while ((heads[head + 1]?.start ?? Infinity) < statement.start) head++;
    if (head < 0) continue;
    const { metas, lookups, texts } = modules.get(heads[head]!.value.slice(1))!;
    for (const { node } of walk(statement)) {
      if (node.type === 'MetaProperty' && node.meta.name === 'import') metas.push(node);
      if (isLookup(node)) lookups.push(node);
      const text = textOf(node);
      if (text && /^[^\n]{1,200}\.\w{1,10}$/.test(text)) texts.add(text);
    }
  }
  return modules;
}

/** `require.resolve(name)`, or `require` of a computed name. esbuild calls both on its `__require`. */
function isLookup(node: AnyNode): boolean {
  if (node.type !== 'CallExpression') return false;
  const { callee } = node;
  return callee.type === 'MemberExpression'
    ? nameOf(callee.object) === '__require'
    : nameOf(callee) === '__require' && node.arguments[0]?.type !== 'Literal';
}

/** A string, or the strings among a call's arguments as one path: `join(__dirname, 'data', 'a.bin')`. */
function textOf(node: AnyNode): string | undefined {
  if (node.type === 'Literal') return typeof node.value === 'string' ? node.value : undefined;
  if (node.type === 'TemplateElement') return node.value.cooked ?? undefined;
  if (node.type !== 'CallExpression') return undefined;
  return node.arguments.flatMap((part) => (part.type === 'Literal' && textOf(part)) || []).join('/');
}

/** As base64, if the package has such a file. */
async function readDataFile(folder: string, name: string): Promise<string | undefined> {
  if (!isAssetName(name) || CODE.test(extname(name))) return undefined;
  const stats = await stat(join(folder, name)).catch(() => undefined);
  return stats?.isFile() ? readFile(join(folder, name), 'base64') : undefined;
}

/** For each input, the one that imports it on the shortest way from the user's code. */
function importersOf({ inputs }: Metafile): Map<string, string | undefined> {
  const own = Object.keys(inputs).filter((input) => !packageOf(input));
  const importers = new Map<string, string | undefined>(own.map((input) => [input, undefined]));
  for (const input of importers.keys()) {
    for (const { path } of inputs[input]?.imports ?? []) if (!importers.has(path)) importers.set(path, input);
  }
  return importers;
}

/** The package that the user's code imports, and that brings this input along. */
function directImportOf(input: string, importers: Map<string, string | undefined>): string {
  while (packageOf(importers.get(input) ?? '')) input = importers.get(input)!;
  return packageOf(input)!.name;
}
