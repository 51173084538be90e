import { TopologyError } from './errors.js';
import { quote } from './names.js';
import { MB } from './show-size.js';

export { GB, MB, showSize } from './show-size.js';

/** `'512MB'`, `'1.5GB'`. A GB is 1024 MB. */
export type Size = `${number}${'MB' | 'GB' | 'TB'}`;

/** In bytes. It also takes the spellings of systemd and Kubernetes. `what` names the setting, for the error. */
export function parseSize(size: string, what: string): number {
  const [, amount, unit = ''] = /^([\d.]+) ?([MGT])i?B?$/i.exec(size) ?? [];
  const bytes = Math.round(Number(amount) * MB * 1024 ** 'MGT'.indexOf(unit.toUpperCase()));
  if (bytes > 0 && Number.isSafeInteger(bytes)) return bytes;
  throw new TopologyError(`${what} is ${quote(size)}: give a size above 0, such as "512MB" or "2GB"`);
}
