// The lint rule that keeps imports within src/ pointing one way.
import { dirname, join, relative, resolve, sep } from 'node:path';
import { root } from './command.js';

/** A folder may import those in later rows, and none in its own row or above. */
const LAYERS = [
  ['cli'],
  ['local', 'dashboard'],
  ['nimbus', 'supervisor', 'worker', 'client'],
  ['cluster', 'bundle'],
  ['actors'],
  ['transport'],
  ['platform'],
  ['api'],
];

/** Folders held to a shorter list. Only the bundle's loader imports a connector, or the package's entry. */
const ONLY = {
  dashboard: ['client'],
  connectors: ['api'],
  operators: ['api'],
  'index.ts': ['api', 'operators'],
};

const partsOf = (path) => relative(join(root, 'src'), path).split(sep);
const layerOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));

function objection(file, specifier, isType) {
  const [from, subfolder] = partsOf(file);
  const isNatsConnector = from === 'connectors' && subfolder === 'nats';
  if (/^nats($|\/)/.test(specifier)) {
    return from === 'transport' || isNatsConnector
      ? undefined
      : 'only transport and the NATS connector may import nats';
  }
  if (specifier === 'pg' && !isType)
    return 'a host need not have pg: import only its types, and call driver()';
  if (/^natstorm($|\/)/.test(specifier)) return 'within src/, import by relative path';
  if (!specifier.startsWith('.')) return undefined;
  const [to] = partsOf(resolve(dirname(file), specifier));
  if (from === 'bundle' && (to === 'connectors' || to === 'index.js')) return undefined;
  if (to === from || (isNatsConnector && to === 'transport')) return undefined;
  const allowed = ONLY[from] ?? (layerOf(from) < 0 ? [] : LAYERS.slice(layerOf(from) + 1).flat());
  if (allowed.includes(to)) return undefined;
  return `${from} may not import ${to}; it may import ${allowed.join(', ') || 'no other folder'}`;
}

export const importDirection = {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const check = ({ source, importKind }) => {
      const message =
        typeof source?.value === 'string' && objection(context.filename, source.value, importKind === 'type');
      if (message) context.report({ node: source, message });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportAllDeclaration: check,
      ExportNamedDeclaration: check,
      TSImportType: check,
    };
  },
};
