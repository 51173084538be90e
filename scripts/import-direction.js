// The lint rule that keeps imports within src/ pointing one way.
import { dirname, join, relative, resolve, sep } from 'node:path';
import { root } from './command.js';
import { onEachImport } from './import-visitor.js';

/** A folder may import those in later rows, and none in its own row or above. */
const LAYERS = [
  ['cli'],
  ['local', 'replica', 'dashboard'],
  ['nimbus', 'supervisor', 'worker', 'client'],
  ['cluster', 'bundle'],
  ['actors'],
  ['transport'],
  ['platform', 'graph'],
  ['api'],
  ['values'],
];

/** The same, for the folders of src/worker. Its own files may import them all, and no folder may import those. */
const WORKER_LAYERS = [
  ['coordinator'],
  ['host'],
  ['executor'],
  ['delivery'],
  ['time'],
  ['state'],
  ['links'],
  ['metrics', 'logs', 'process'],
  ['codec'],
  ['model'],
];

/** Folders held to a shorter list. Only the bundle's loader imports the connectors, or one of the package's entries. */
const ONLY = {
  dashboard: ['client', 'values'],
  'index.ts': ['api', 'operators'],
  'toolkit.ts': ['api', 'values'],
};

/** These are written as a user's would be, so they import only what `natstorm` and `natstorm/toolkit` export. */
const ON_THE_SDK = ['connectors', 'operators'];
const PUBLIC = ['api/index.js', 'toolkit.js'];

const partsOf = (path) => relative(join(root, 'src'), path).split(sep);

function foldersBelow(folder, layers) {
  const layer = layers.findIndex((folders) => folders.includes(folder));
  return layer < 0 ? [] : layers.slice(layer + 1).flat();
}

function unlessAllowed(from, to, allowed) {
  if (to === from || allowed.includes(to)) return undefined;
  return `${from} may not import ${to}; it may import ${allowed.join(', ') || 'no other folder'}`;
}

/** Each path is a list of parts, from below src/worker. */
function objectionInWorker(from, to) {
  if (from.length === 1) return undefined;
  const guarantees = ['acking', 'checkpointing'];
  if (to[0] === 'delivery' && guarantees.includes(to[1]) && to[1] !== from[1]) {
    // The host picks one, and the coordinator takes the checkpoints.
    if (!['host', 'coordinator'].includes(from[0]))
      return `${from[0]} may know ${to[1]} only through delivery.ts`;
  }
  return unlessAllowed(from[0], to[0], foldersBelow(from[0], WORKER_LAYERS));
}

function objection(file, specifier, isType) {
  const [from, ...inFrom] = partsOf(file);
  const isNatsConnector = from === 'connectors' && inFrom[0] === 'nats';
  if (/^nats($|\/)/.test(specifier)) {
    return from === 'transport' || isNatsConnector
      ? undefined
      : 'only transport and the NATS connector may import nats';
  }
  if (['pg', '@platformatic/kafka'].includes(specifier) && !isType)
    return `a host need not have ${specifier}: import only its types, and call driver()`;
  if (/^natstorm($|\/)/.test(specifier)) return 'within src/, import by relative path';
  if (!specifier.startsWith('.')) return undefined;
  const [to, ...inTo] = partsOf(resolve(dirname(file), specifier));
  if (from === 'worker' && to === 'worker') return objectionInWorker(inFrom, inTo);
  if (from === 'bundle' && ['connectors', 'index.js', 'toolkit.js'].includes(to)) return undefined;
  // `run` lends its standard input and output to the file connectors.
  if (from === 'local' && [to, ...inTo].join('/') === 'connectors/files/standard-streams.js')
    return undefined;
  // Both show state by its users' keys, and only the operators know how they store those.
  if (['worker', 'client'].includes(from) && [to, ...inTo].join('/') === 'operators/inspection.js')
    return undefined;
  // It reaches NATS as its worker does, with the same credentials, context and domain.
  if (isNatsConnector && to === 'transport') return undefined;
  if (ON_THE_SDK.includes(from) && to !== from) return unlessAllowed(from, [to, ...inTo].join('/'), PUBLIC);
  return unlessAllowed(from, to, ONLY[from] ?? foldersBelow(from, LAYERS));
}

export const importDirection = {
  meta: { type: 'problem', schema: [] },
  create(context) {
    return onEachImport(({ source, importKind }, specifier) => {
      const message = objection(context.filename, specifier, importKind === 'type');
      if (message) context.report({ node: source, message });
    });
  },
};
