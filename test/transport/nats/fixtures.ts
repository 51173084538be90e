import { connect } from 'nats';
import { onTestFinished } from 'vitest';
import { silentLog } from '../../../src/platform/log.js';
import { systemPlatform } from '../../../src/platform/platform.js';
import { connectNats } from '../../../src/transport/nats/connect.js';
import { TestNatsServer, type TestServerOptions } from '../../support/nats-server.js';

// Whatever these start ends with the test.

export async function startServer(options?: TestServerOptions) {
  const server = await TestNatsServer.start(options);
  onTestFinished(() => server.stop());
  return server;
}

export async function dial(servers: string | string[], options = {}, log = silentLog) {
  const transport = await connectNats(
    { servers: [servers].flat(), name: 'test', ...options },
    systemPlatform(log),
  );
  onTestFinished(() => transport.close());
  return transport;
}

/** The plain client library, as an operator's tools would use it. */
export async function bareClient(url: string) {
  const client = await connect({ servers: url, reconnect: false });
  onTestFinished(() => client.close());
  return client;
}
