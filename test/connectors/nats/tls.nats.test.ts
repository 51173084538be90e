import { connect } from 'nats';
import { it, onTestFinished } from 'vitest';
import { TestNatsServer } from '../../support/nats-server.js';
import { Secrets } from '../../support/secrets.js';
import { startRoundTrip } from './round-trip.js';

it('every connector works over TLS with a client certificate, through a restart of the server', async () => {
  const secrets = new Secrets('127.0.0.1', 'client');
  onTestFinished(() => secrets.remove());
  const access = {
    tlsCa: secrets.path('ca.pem'),
    tlsCert: secrets.path('client', 'server.pem'),
    tlsKey: secrets.path('client', 'server.key'),
  };
  const server = await TestNatsServer.start({
    config: `tls {
      cert_file: "${secrets.path('127.0.0.1', 'server.pem')}"
      key_file: "${secrets.path('127.0.0.1', 'server.key')}"
      ca_file: "${access.tlsCa}"
      verify: true
      timeout: 30
    }`,
  });
  onTestFinished(() => server.stop());
  const files = { caFile: access.tlsCa, certFile: access.tlsCert, keyFile: access.tlsKey };
  const client = await connect({
    servers: server.url,
    tls: { ...files, servername: '', host: '127.0.0.1' },
    maxReconnectAttempts: -1,
    reconnectTimeWait: 100,
  });
  onTestFinished(() => client.close());

  const trip = await startRoundTrip(client, { servers: server.url, access });
  await trip.send(100);
  await server.restart();
  await trip.send(100);
  await trip.check();
});
