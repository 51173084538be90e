import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { inheritedTarget } from '../../../src/transport/nats/access.js';
import { withContext } from '../../../src/transport/nats/context.js';

const XDG_CONFIG_HOME = mkdtempSync(join(tmpdir(), 'natstorm-contexts-'));
const folder = join(XDG_CONFIG_HOME, 'nats', 'context');
mkdirSync(folder, { recursive: true });
afterAll(() => rmSync(XDG_CONFIG_HOME, { recursive: true }));

function save(name, fields) {
  const file = join(folder, `${name}.json`);
  writeFileSync(file, typeof fields === 'string' ? fields : JSON.stringify(fields));
  return file;
}
const targetOf = (choice, env = {}) => inheritedTarget(withContext(choice, { XDG_CONFIG_HOME, ...env }));

save('prod', { url: 'nats://prod:4222', user: 'ann', password: 'hunter2', token: '', nsc: '' });
const prod = { servers: ['nats://prod:4222'], access: { user: 'ann', password: 'hunter2' } };

test('a context gives servers, files and a domain, by its name or its path', () => {
  const file = save('edge.eu', {
    description: 'for people',
    url: 'nats://a:1, b:2,tls://c:3',
    tls_first: true,
    creds: '~/user.creds',
    ca: '${KEYS}/ca.pem',
    cert: '$KEYS/me.pem',
    key: '/keys/me.key',
    inbox_prefix: '_ME',
    jetstream_domain: 'hub',
  });
  for (const context of ['edge.eu', file]) {
    expect(targetOf({ context }, { KEYS: '/keys' })).toEqual({
      servers: ['tls://a:1', 'tls://b:2', 'tls://c:3'],
      access: {
        creds: join(homedir(), 'user.creds'),
        tlsCa: '/keys/ca.pem',
        tlsCert: '/keys/me.pem',
        tlsKey: '/keys/me.key',
        inboxPrefix: '_ME',
        domain: 'hub',
      },
    });
  }
});

test('a byte order mark and CRLF change nothing', () => {
  const text = JSON.stringify({ url: prod.servers[0], ...prod.access }, null, 2).replaceAll('\n', '\r\n');
  expect(targetOf({ context: save('notepad', `\uFEFF${text}`) })).toEqual(prod);
});

test('a context that is asked for replaces every variable', () => {
  const env = { NATS_URL: 'other', NATS_TOKEN: 'other', NATS_JS_DOMAIN: 'other', NATS_CONTEXT: 'other' };
  expect(targetOf({ context: 'prod' }, env)).toEqual(prod);
});

test('NATS_CONTEXT fills gaps, and its credentials go to no other server', () => {
  const NATS_CONTEXT = 'prod';
  expect(targetOf({}, { NATS_CONTEXT })).toEqual(prod);
  expect(targetOf({}, { NATS_CONTEXT, NATS_PASSWORD: 'new' }).access).toEqual({
    user: 'ann',
    password: 'new',
  });
  expect(targetOf({}, { NATS_CONTEXT, NATS_URL: 'other' })).toEqual({ servers: ['other'], access: {} });
  expect(withContext({ servers: 'other' }, { NATS_CONTEXT })).toEqual({ NATS_CONTEXT });
});

test.each([
  [undefined, 'absent.json cannot be read (ENOENT)'],
  ['{ "password": hunter2 }', 'it is not JSON'],
  [{ url: 7 }, '"url" that is not text'],
  [{ nsc: 'nsc://a/b/c' }, 'sets "nsc"'],
  [{ socks_proxy: 'hunter2' }, 'sets "socks_proxy"'],
  [{ user: 'ann', password: 'env://hunter2' }, 'takes its "password" from a URI'],
  [{ jetstream_domain: 'a.b' }, 'not a JetStream domain'],
])('a context of %j is refused, and not quoted', (fields, complaint) => {
  const read = () => targetOf({ context: fields ? save('odd', fields) : 'absent' });
  expect(read).toThrow(complaint);
  expect(read).not.toThrow('hunter2');
});
