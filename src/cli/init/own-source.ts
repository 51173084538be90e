import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const OWN_FOLDER = resolve(fileURLToPath(new URL('../../..', import.meta.url)));

interface Lock {
  readonly packages?: Record<string, { readonly resolved?: string }>;
}

/**
 * What a project in this folder should depend on to get the running natstorm: the URL or tarball that npm
 * installed it from, or else its own folder. A version would not do, since it is on no registry.
 */
export function ownSource(project: string): string {
  const modules = dirname(OWN_FOLDER);
  const lockFile = join(modules, '.package-lock.json');
  const lock = existsSync(lockFile) ? (JSON.parse(readFileSync(lockFile, 'utf8')) as Lock) : {};
  const source = lock.packages?.[`node_modules/${basename(OWN_FOLDER)}`]?.resolved;
  if (source && !source.startsWith('file:')) return source;
  const tarball = source && resolve(modules, '..', source.slice('file:'.length));
  return `file:${relative(project, tarball && existsSync(tarball) ? tarball : OWN_FOLDER)}`;
}
