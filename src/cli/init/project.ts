import { lstatSync } from 'node:fs';
import { mkdir, readdir, readFile, realpath, writeFile } from 'node:fs/promises';
import { basename, join, relative, resolve } from 'node:path';
import { quote, quoteAll, shellWord } from '../../values/names.js';
import { deployFiles, vendoringSteps } from './deploy-files.js';
import { OWN_FOLDER, ownSource } from './own-source.js';

const STARTER = join(OWN_FOLDER, 'examples/starter');
const STARTER_FILE = 'topology.ts';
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

export interface InitOptions {
  /** Also writes what deploys the job. A topology that is there already is then used in place of the starter. */
  readonly deploy?: boolean | undefined;
  /** That topology, from the project's folder, if it is not `topology.ts`. */
  readonly file?: string | undefined;
}

/** What to write, and what the user is to do next. */
interface Plan {
  readonly files: ReadonlyMap<string, string>;
  readonly steps: readonly string[];
}

/** Writes the starter project, changing no file that exists. Resolves to what the user should be told. */
export async function writeProject(folder: string, { deploy, file }: InitOptions = {}): Promise<string[]> {
  if (file !== undefined && !deploy)
    throw new Error('--file names the topology to deploy: give --deploy too');
  await mkdir(folder, { recursive: true });
  const project = await realpath(folder);
  const hasOwn = deploy && (file !== undefined || has(project, STARTER_FILE));
  const plans = [
    ...(hasOwn ? [] : [await starterPlan(project)]),
    ...(deploy ? [await deployPlan(project, file ?? STARTER_FILE, !hasOwn)] : []),
  ];
  const files = new Map(plans.flatMap((plan) => [...plan.files]));
  const kept = [...files.keys()].filter((name) => has(project, name));
  for (const name of kept) files.delete(name);
  for (const [name, text] of files) await writeFile(join(project, name), text, { flag: 'wx' });
  const steps = plans.flatMap((plan) => plan.steps);
  return [
    ...(files.size > 0 ? [`wrote ${[...files.keys()].join(', ')}`] : []),
    ...(kept.length > 0 ? [`left ${kept.join(', ')} unchanged`] : []),
    'next:',
    ...[...(project === process.cwd() ? [] : [`cd ${shellWord(folder)}`]), ...steps].map(
      (step) => `  ${step}`,
    ),
  ];
}

async function starterPlan(project: string): Promise<Plan> {
  const starter = await readdir(STARTER);
  const taken = starter.filter((name) => has(project, name));
  if (taken.length > 0)
    throw new Error(`${project} already has ${quoteAll(taken)}, so nothing was written: name another folder`);

  const own = await readManifest(OWN_FOLDER);
  const needs = {
    dependencies: { natstorm: ownSource(project) },
    devDependencies: Object.fromEntries(TOOLS.map((tool) => [tool, own.devDependencies![tool]!])),
  };
  const scripts = { start: `natstorm run ${STARTER_FILE}`, test: 'tsc && vitest run' };
  const files = new Map([
    ['package.json', jsonFile({ name: nameOf(project), private: true, type: 'module', scripts, ...needs })],
    ['tsconfig.json', jsonFile(TSCONFIG)],
    ['.gitignore', 'node_modules\n.env\n*.natstorm\n'],
  ]);
  for (const name of starter) files.set(name, await readFile(join(STARTER, name), 'utf8'));
  const steps = has(project, 'package.json')
    ? [...installSteps(needs, await readManifest(project)), `npx ${scripts.start}`, 'npx vitest run']
    : ['npm install', 'npm start', 'npm test'];
  return { files, steps };
}

async function deployPlan(project: string, given: string, withStarter: boolean): Promise<Plan> {
  const file = relative(project, resolve(project, given));
  if (!withStarter && (file.startsWith('../') || !has(project, file)))
    throw new Error(`${project} has no ${quote(given)}: give --file the topology's path from there`);
  const { dependencies } = has(project, 'package.json') ? await readManifest(project) : ({} as Manifest);
  if (!withStarter && !dependencies?.natstorm)
    throw new Error(
      `the image installs what ${join(project, 'package.json')} has under "dependencies": add natstorm there`,
    );
  const hasStarterInput = withStarter || has(project, 'orders.jsonl');
  const vendoring = vendoringSteps(project, dependencies?.natstorm ?? ownSource(project));
  return {
    files: await deployFiles({ name: nameOf(project), file, hasStarterInput }),
    steps: [
      ...vendoring.map((words) => words.map(shellWord).join(' ')),
      'echo "NATS_PASSWORD=$(openssl rand -hex 16)" >> .env',
      'docker compose up --build --detach --wait',
    ],
  };
}

function has(project: string, name: string): boolean {
  return lstatSync(join(project, name), { throwIfNoEntry: false }) !== undefined;
}

function nameOf(project: string): string {
  return (
    basename(project)
      .toLowerCase()
      .match(/[a-z\d]+/g)
      ?.join('-') ?? 'topologies'
  );
}

/** The commands that add what an existing project lacks. */
function installSteps(needs: Required<Manifest>, manifest: Manifest): string[] {
  const present = { ...manifest.dependencies, ...manifest.devDependencies };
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
