export type { ShellOptions } from './launch.js';
export { shellBolt, type ShellBoltOptions } from './shell-bolt.js';
export { shellSpout } from './shell-spout.js';
