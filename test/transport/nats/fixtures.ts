import { connect } from 'nats';
import { onTestFinished } from 'vitest';
import { natsConnection } from '../../../src/connectors/nats/connection.js';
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

/** A leaf node of the hub that takes them at this port. It has JetStream only if it is given a domain. */
export function leafOptions(hubPort: number, domain?: string): TestServerOptions {
  const config = `
    server_name: leaf-${domain ?? 'plain'}
    ${domain ? `jetstream { domain: ${domain} }` : ''}
    leafnodes { remotes [{ url: "nats://127.0.0.1:${hubPort}" }] }`;
  return { config, jetStream: domain !== undefined };
}

export const hubConfig = (leafPort: number) =>
  `jetstream { domain: hub }, leafnodes { listen: "127.0.0.1:${leafPort}" }`;

/** As connectors have it. */
export function taskConnection(options) {
  const resource = natsConnection(options);
  const nats = resource.open({ log: silentLog });
  onTestFinished(() => resource.close(nats));
  return nats;
}
