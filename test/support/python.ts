import { existsSync } from 'node:fs';
import { PYTHON } from '../../scripts/pystorm.js';

if (!existsSync(PYTHON)) throw new Error('pystorm is not installed: run "node scripts/install-programs.js"');

export { PYTHON };
