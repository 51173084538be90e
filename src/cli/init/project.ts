import { lstatSync } from 'node:fs';
import { mkdir, readdir, readFile, realpath, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { quoteAll } from '../../values/names.js';
import { OWN_FOLDER, ownSource } from './own-source.js';

const STARTER = join(OWN_FOLDER, 'examples/starter');
const TOOLS = ['@types/node', 'typescript', 'vitest'];
const TSCONFIG = {
  compilerOptions: {
    target: 'es2023',
    module: 'preserve',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  },
};

interface Manifest {
  readonly dependencies?: Record<string, string>;
  readonly devDependencies?: Record<string, string>;
}

/** Writes the starter project, changing no file that exists. Resolves to what the user should be told. */
export async function writeProject(folder: string): Promise<string[]> {
  await mkdir(folder, { recursive: true });
  const project = await realpath(folder);
  const exists = (name: string): boolean =>
    lstatSync(join(project, name), { throwIfNoEntry: false }) !== undefined;
  const starter = await readdir(STARTER);
  if (starter.some(exists)) {
    throw new Error(
      `${project} already has ${quoteAll(starter.filter(exists))}, so nothing was written: name another folder`,
    );
  }

  const own = await readManifest(OWN_FOLDER);
  const needs = {
    dependencies: { natstorm: ownSource(project) },
    devDependencies: Object.fromEntries(TOOLS.map((tool) => [tool, own.devDependencies![tool]!])),
  };
  const scripts = { start: 'natstorm run topology.ts', test: 'tsc && vitest run' };
  const name =
    basename(project)
      .toLowerCase()
      .match(/[a-z\d]+/g)
      ?.join('-') ?? 'topologies';
  const files = new Map([
    ['package.json', jsonFile({ name, private: true, type: 'module', scripts, ...needs })],
    ['tsconfig.json', jsonFile(TSCONFIG)],
    ['.gitignore', 'node_modules\n'],
  ]);
  for (const name of starter) files.set(name, await readFile(join(STARTER, name), 'utf8'));

  const kept = [...files.keys()].filter(exists);
  const steps = kept.includes('package.json')
    ? [...installSteps(needs, await readManifest(project)), `npx ${scripts.start}`, 'npx vitest run']
    : ['npm install', 'npm start', 'npm test'];
  for (const name of kept) files.delete(name);
  for (const [name, text] of files) await writeFile(join(project, name), text, { flag: 'wx' });
  return [
    `wrote ${[...files.keys()].join(', ')}`,
    ...(kept.length > 0 ? [`left ${kept.join(', ')} unchanged`] : []),
    'next:',
    ...[...(project === process.cwd() ? [] : [`cd ${shellWord(folder)}`]), ...steps].map(
      (step) => `  ${step}`,
    ),
  ];
}

/** The commands that add what an existing project lacks. */
function installSteps(needs: Required<Manifest>, has: Manifest): string[] {
  const present = { ...has.dependencies, ...has.devDependencies };
  const step = (command: string, packages: Record<string, string>): string[] => {
    const missing = Object.entries(packages).filter(([name]) => !(name in present));
    return missing.length > 0
      ? [[command, ...missing.map((entry) => shellWord(entry.join('@')))].join(' ')]
      : [];
  };
  return [
    ...step('npm install', needs.dependencies),
    ...step('npm install --save-dev', needs.devDependencies),
  ];
}

async function readManifest(folder: string): Promise<Manifest> {
  const path = join(folder, 'package.json');
  const text = new TextDecoder().decode(await readFile(path));
  try {
    return JSON.parse(text) as Manifest;
  } catch (cause) {
    throw new Error(`${path} is not valid JSON (${(cause as Error).message}): correct it`, { cause });
  }
}

function jsonFile(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

function shellWord(text: string): string {
  return /^[\w@./:+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
