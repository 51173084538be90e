import { afterAll } from 'vitest';
import { connectNats } from '../../../src/transport/nats/connect.js';
import { startNatsCluster } from '../../support/nats-server.js';
import { transportContract } from '../contract.js';

const cluster = await startNatsCluster();
afterAll(() => cluster.stop());

let dialled = 0;
transportContract((platform) =>
  connectNats({ servers: [cluster.urls[dialled++ % 3]], name: 'contract' }, platform),
);
