/**
 * Rewrites a bundle's stack frames to the files it was built from. Node's own support would parse every
 * map at start-up, keep it for good, and make its paths absolute; this reads one only when a stack needs it.
 */
import { readFileSync } from 'node:fs';
import { SourceMap, type SourceMapPayload } from 'node:module';
import { CODE_FILE, SDK_FOLDER } from './layout.js';

const BUNDLE_PLACE = /(file:\/\/\S+\/topology\.mjs):(\d+):(\d+)/g;

/** By the URL of their code. */
const bundles = new Map<string, BundlePlaces>();

export function mapStackTraces(codeUrl: string, sourceMapFile: string): void {
  if (bundles.size === 0) installFormatter();
  if (!bundles.has(codeUrl)) bundles.set(codeUrl, new BundlePlaces(sourceMapFile));
}

function installFormatter(): void {
  const format = Error.prepareStackTrace.bind(Error);
  Error.prepareStackTrace = (error, sites): unknown => {
    const stack: unknown = format(error, sites);
    if (typeof stack !== 'string') return stack;
    return stack.replace(
      BUNDLE_PLACE,
      (place, url: string, line: string, column: string) =>
        bundles.get(url)?.original(Number(line), Number(column)) ?? place,
    );
  };
}

class BundlePlaces {
  /** Bounded by the number of calls in the code. */
  private readonly known = new Map<string, string>();
  /** A parsed map is many times the size of its file, so the collector may take it back. */
  private parsed: WeakRef<SourceMap> | undefined;

  constructor(private readonly sourceMapFile: string) {}

  original(line: number, column: number): string {
    const generated = `${line}:${column}`;
    try {
      const place = this.known.get(generated) ?? this.lookUp(line, column);
      this.known.set(generated, place);
      return place;
    } catch {
      // A missing or broken map must not replace the error whose stack this is.
      return `${CODE_FILE}:${generated}`;
    }
  }

  private lookUp(line: number, column: number): string {
    let map = this.parsed?.deref();
    if (!map) {
      map = new SourceMap(JSON.parse(readFileSync(this.sourceMapFile, 'utf8')) as SourceMapPayload);
      this.parsed = new WeakRef(map);
    }
    const entry = map.findEntry(line - 1, column - 1);
    // A line with no entry of its own is the bundler's glue.
    if (!('generatedLine' in entry) || entry.generatedLine !== line - 1)
      return `${SDK_FOLDER}/${CODE_FILE}:${line}:${column}`;
    return `${entry.originalSource}:${entry.originalLine + 1}:${entry.originalColumn + 1}`;
  }
}
