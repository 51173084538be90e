import { systemClock } from '../../../src/platform/clock.js';
import { MemoryServer } from '../../../src/transport/memory/server.js';
import { transportContract } from '../contract.js';

const server = new MemoryServer({ clock: systemClock });

transportContract((platform) => server.connect(platform));
