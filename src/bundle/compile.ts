import { dirname, join, relative, resolve } from 'node:path';
import { build, type BuildFailure, type Message } from 'esbuild';
import { TopologyError } from '../api/errors.js';
import { OWN_CODE } from '../platform/own-code.js';
import { CODE_FILE, SDK_FOLDER } from './layout.js';
import { nativeAddonPlugin } from './native-addon-plugin.js';
import { sdkPlugin } from './sdk-plugin.js';

export interface Compiled {
  readonly code: string;
  readonly sourceMap: string;
}

/** What CommonJS dependencies expect. Nothing here may clash with a name in the user's top level. */
const BANNER = `import { createRequire as __natstormCreateRequire } from 'node:module';
import { cwd as __natstormCwd } from 'node:process';
const require = __natstormCreateRequire(__natstormCwd() + '/${CODE_FILE}');`;
const DEFINE = { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' };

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
    external: [...external],
    banner: { js: BANNER },
    define: DEFINE,
    sourcemap: 'external',
    sourcesContent: false,
    metafile: true,
    logLevel: 'silent',
    plugins: [sdkPlugin(), nativeAddonPlugin(project)],
  }).catch((error: Partial<BuildFailure>) => {
    throw error.errors?.length ? explain(error.errors, entry) : (error as Error);
  });

  const output = (suffix: string): string => outputFiles.find(({ path }) => path.endsWith(suffix))!.text;
  const map = JSON.parse(output(`${CODE_FILE}.map`)) as { sources: string[] };
  const sources = map.sources.map((source) => portablePath(decodeSource(source), project));
  return {
    code: output(CODE_FILE).replace(INPUT_LABEL, (label) =>
      Object.hasOwn(metafile.inputs, label) ? portablePath(label, project) : label,
    ),
    sourceMap: JSON.stringify({ ...map, sources }),
  };
}

/** A source map's names are URLs, unless they came from a dependency's own map. */
function decodeSource(source: string): string {
  return source.replace(/(?:%[0-9A-F]{2})+/g, (escapes) =>
    Buffer.from(escapes.replaceAll('%', ''), 'hex').toString(),
  );
}

/** Drops the way to natstorm and to packages, which depends on where things are installed. */
function portablePath(path: string, project: string): string {
  const absolute = resolve(project, path);
  if (absolute.startsWith(OWN_CODE)) return join(SDK_FOLDER, relative(OWN_CODE, absolute));
  return path.replace(/^(?:.*\/)?node_modules\//, 'node_modules/');
}

function explain(errors: readonly Message[], entry: string): TopologyError {
  const project = dirname(entry);
  const { text, location } = errors[0]!;
  const missing = /^Could not resolve "(.*)"$/.exec(text)?.[1];
  if (missing && location && resolve(project, location.file).startsWith(OWN_CODE)) {
    return new TopologyError(
      `${relative(project, entry)}: a connector that it imports needs the package "${missing}": run "npm install ${missing}"`,
    );
  }
  const place = location
    ? `${portablePath(location.file, project)}:${location.line}`
    : relative(project, entry);
  const remedy = missing ? ': correct the name, or install the package' : '';
  const more = errors.length > 1 ? ` (and ${errors.length - 1} more)` : '';
  return new TopologyError(`${place}: ${text}${remedy}${more}`);
}
