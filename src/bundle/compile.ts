import { dirname, relative } from 'node:path';
import { build, type BuildFailure, type Message } from 'esbuild';
import { TopologyError } from '../values/errors.js';
import type { BundleContents } from './format.js';
import { CODE_FILE, SDK_FOLDER } from './layout.js';
import { placeModules } from './module-places.js';
import { nativeAddonPlugin } from './native-addon-plugin.js';
import { sdkPlugin, STUB_NAMESPACE } from './sdk-plugin.js';
import { sourceNameEdits } from './source-names.js';
import { applyEdits, parseModule } from './syntax.js';

export type Compiled = Required<
  Pick<BundleContents, 'code' | 'sourceMap' | 'sdk' | 'packages' | 'packageFiles'>
>;

/** What CommonJS dependencies expect. Nothing here may clash with a name in the user's top level. */
const BANNER = `import { createRequire as __natstormCreateRequire } from 'node:module';
import { cwd as __natstormCwd } from 'node:process';
const require = __natstormCreateRequire(__natstormCwd() + '/${CODE_FILE}');`;
const DEFINE = { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' };

const STUB = `${STUB_NAMESPACE}:`;

/** The two kinds of line in which esbuild names an input: a comment, and the key of a module's wrapper. */
const INPUT_LABEL = /(?<=^\/\/ ).+$|(?<=^ {2}(?:async )?").+(?="\(.*\) \{$)/gm;

/** Makes one ES module of a file and all that it imports. `entry` is a real, absolute path. */
export async function compile(entry: string, external: readonly string[]): Promise<Compiled> {
  const project = dirname(entry);
  const { outputFiles, metafile } = await build({
    entryPoints: [entry],
    absWorkingDir: project,
    outfile: CODE_FILE,
    write: false,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20.19',
    charset: 'utf8',
    keepNames: true,
    external: [...external],
    banner: { js: BANNER },
    define: DEFINE,
    sourcemap: 'external',
    sourcesContent: false,
    metafile: true,
    logLevel: 'silent',
    plugins: [sdkPlugin(project), nativeAddonPlugin(project)],
  }).catch((error: Partial<BuildFailure>) => {
    throw error.errors?.length ? explain(error.errors, entry) : (error as Error);
  });

  const output = (suffix: string): string => outputFiles.find(({ path }) => path.endsWith(suffix))!.text;
  const map = JSON.parse(output(`${CODE_FILE}.map`)) as { sources: string[] };
  const sources = map.sources.map((source) => portablePath(decodeSource(source)));
  const code = output(CODE_FILE);
  const syntax = parseModule(code);
  const { edits, definitions, packages, packageFiles } = await placeModules(syntax, metafile, project);
  const afterBanner = code.indexOf(BANNER) + BANNER.length;
  edits.push({ start: afterBanner, end: afterBanner, text: definitions });
  const stubs = Object.keys(metafile.inputs).filter((input) => input.startsWith(STUB));
  return {
    code: applyEdits(code, edits.concat(sourceNameEdits(syntax.root, code))).replace(INPUT_LABEL, (label) =>
      Object.hasOwn(metafile.inputs, label) ? portablePath(label) : label,
    ),
    sourceMap: JSON.stringify({ ...map, sources }),
    sdk: stubs.map((stub) => stub.slice(STUB.length)).sort(),
    packages,
    packageFiles,
  };
}

/** A source map's names are URLs, unless they came from a dependency's own map. */
function decodeSource(source: string): string {
  return source.replace(/(?:%[0-9A-F]{2})+/g, (escapes) =>
    Buffer.from(escapes.replaceAll('%', ''), 'hex').toString(),
  );
}

/** Drops the way to packages, which depends on where they are installed. */
function portablePath(path: string): string {
  if (path.startsWith(STUB)) return `${SDK_FOLDER}/${path.slice(STUB.length)}`;
  return path.replace(/^(?:.*\/)?node_modules\//, 'node_modules/');
}

function explain(errors: readonly Message[], entry: string): TopologyError {
  const project = dirname(entry);
  const { text, location } = errors[0]!;
  const missing = /^Could not resolve "(.*)"$/.exec(text)?.[1];
  const place = location ? `${portablePath(location.file)}:${location.line}` : relative(project, entry);
  const remedy = missing ? ': correct the name, or install the package' : '';
  const more = errors.length > 1 ? ` (and ${errors.length - 1} more)` : '';
  return new TopologyError(`${place}: ${text.replaceAll(STUB, '')}${remedy}${more}`);
}
