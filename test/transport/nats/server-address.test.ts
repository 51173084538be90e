import { expect, test } from 'vitest';
import { parseServerAddress } from '../../../src/transport/nats/server-address.js';

test.each([
  ['localhost', { host: 'localhost', port: 4222, requireTls: false, credentials: {} }],
  ['tls://[::1]:80', { host: '::1', port: 80, requireTls: true }],
  ['nats://ann:p%40ss@h:1', { credentials: { user: 'ann', pass: 'p@ss' }, shown: 'nats://ann:***@h:1' }],
  ['secret@h:1', { credentials: { token: 'secret' }, shown: 'nats://***@h:1' }],
])('%s is understood', (url, address) => {
  expect(parseServerAddress(url)).toMatchObject(address);
});

test.each([
  '',
  'http://ann:secret@h',
  'nats://ann:1/secret@h',
  'ann:secret#@h',
  'nats://secret@h:x',
  'nats://a:secret%@h',
])('"%s" is refused without showing the secret', (url) => {
  expect(() => parseServerAddress(url)).toThrow(/^(?!.*secret).*is not a NATS address/);
});
