import { expect, test } from 'vitest';
import { objectionToReplicas, objectionToServer } from '../../../src/transport/nats/server-fitness.js';

const greeting = (ip, info = {}) => ({ ip, info });

test.each(['127.0.0.1', '127.8.9.10', '::1', '::ffff:127.0.0.1'])(
  'an open server at %s is accepted',
  (ip) => {
    expect(objectionToServer(greeting(ip), true)).toBeUndefined();
  },
);

test.each(['192.0.2.1', '2001:db8::1', '::ffff:192.0.2.1'])(
  'a server at %s must ask for credentials, unless that is waived',
  (ip) => {
    expect(objectionToServer(greeting(ip), true)).toContain('--insecure');
    expect(objectionToServer(greeting(ip, { tls_required: true }), true)).toContain('--insecure');
    expect(objectionToServer(greeting(ip, { auth_required: true }), true)).toBeUndefined();
    expect(objectionToServer(greeting(ip, { tls_verify: true }), true)).toBeUndefined();
    expect(objectionToServer(greeting(ip), false)).toBeUndefined();
  },
);

test('replicas need nats-server 2.10.23', () => {
  for (const version of ['2.9.10', '2.9.25', '2.10.3', '2.10.22']) {
    expect(objectionToReplicas(version, 3)).toContain('upgrade to 2.10.23');
    expect(objectionToReplicas(version, 1)).toBeUndefined();
  }
  for (const version of ['2.10.23', '2.11.0-dev', '2.15.3', '3.0.0']) {
    expect(objectionToReplicas(version, 3)).toBeUndefined();
  }
});
