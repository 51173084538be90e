import { afterAll, expect, test } from 'vitest';
import { Secrets } from '../../support/secrets.js';
import { dial, startServer } from './fixtures.js';

const secrets = new Secrets('127.0.0.1', 'client');
afterAll(() => secrets.remove());

test('a server that waits for the TLS handshake is found out, and checked like any other', async () => {
  const tlsCa = secrets.path('ca.pem');
  const { url, port } = await startServer({
    config: `tls {
      cert_file: "${secrets.path('127.0.0.1', 'server.pem')}"
      key_file: "${secrets.path('127.0.0.1', 'server.key')}"
      ca_file: "${tlsCa}"
      verify: true
      handshake_first: true
      timeout: 30
    }`,
  });
  const access = {
    tlsCa,
    tlsCert: secrets.path('client', 'server.pem'),
    tlsKey: secrets.path('client', 'server.key'),
  };
  await (await dial(url, { access })).keyValue('b');
  await expect(dial(url)).rejects.toThrow('has a certificate that is not trusted');
  await expect(dial(`localhost:${port}`, { access })).rejects.toThrow(
    'has a certificate that is not trusted',
  );
  await expect(dial(url, { access: { tlsCa } })).rejects.toThrow('client certificate');
});
