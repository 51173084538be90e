import { createRequire } from 'node:module';
import type { Plugin } from 'esbuild';
import { quote, quoteAll } from '../api/names.js';
import { OWN_CODE } from '../platform/own-code.js';

const manifest = createRequire(import.meta.url)('../../package.json') as Record<
  'exports' | 'peerDependencies',
  Record<string, string>
>;

/** Resolves `natstorm` and its connectors to the running copy, whatever is installed near the user's file. */
export function sdkPlugin(): Plugin {
  const entries = bundledEntries();
  return {
    name: 'natstorm',
    setup(build): void {
      build.onResolve({ filter: /^natstorm(\/|$)/ }, ({ path, kind }) => {
        const entry = entries.get(path);
        // In `src`, esbuild finds the .ts file that a .js name stands for.
        if (entry) return build.resolve(entry, { resolveDir: OWN_CODE, kind });
        const text = `a topology cannot import ${quote(path)}; it can import ${quoteAll([...entries.keys()])}`;
        return { errors: [{ text }] };
      });
      // A connector's peer is the project's to install, though natstorm itself may be installed elsewhere.
      const peers = new RegExp(`^(${Object.keys(manifest.peerDependencies).join('|')})$`);
      build.onResolve({ filter: peers }, async ({ path, kind, importer }) => {
        if (!importer.startsWith(OWN_CODE)) return undefined;
        const found = await build.resolve(path, { resolveDir: build.initialOptions.absWorkingDir, kind });
        return found.errors.length === 0 ? found : undefined;
      });
    },
  };
}

/** The package's entry points, less those that would bring the runtime along. */
function bundledEntries(): Map<string, string> {
  return new Map(
    Object.entries(manifest.exports)
      .filter(([, file]) => /^\.\/dist\/(api|connectors)\//.test(file))
      .map(([subpath, file]) => [`natstorm${subpath.slice(1)}`, file.replace('dist/', '')]),
  );
}
