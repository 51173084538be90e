import { afterAll } from 'vitest';
import { connectNats } from '../../../src/transport/nats/connect.js';
import { TestNatsServer } from '../../support/nats-server.js';
import { transportContract } from '../contract.js';

const server = await TestNatsServer.start();
afterAll(() => server.stop());

transportContract((platform) => connectNats({ servers: [server.url], name: 'contract' }, platform));
