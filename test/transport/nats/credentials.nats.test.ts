import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { accessOf } from '../../../src/transport/nats/access.js';
import { newOperator, newUserKey, Secrets } from '../../support/secrets.js';
import { eventually, fault } from '../contract.js';
import { dial, startServer } from './fixtures.js';

const [ours, theirs] = [new Secrets('127.0.0.1', 'client'), new Secrets('client')];
afterAll(() => [ours, theirs].forEach((secrets) => secrets.remove()));

const tlsCa = ours.path('ca.pem');
const certificateOf = (secrets, host) => ({
  tlsCert: secrets.path(host, 'server.pem'),
  tlsKey: secrets.path(host, 'server.key'),
});
const tlsServer = (host: string, ...args: string[]) => {
  const { tlsCert, tlsKey } = certificateOf(ours, host);
  return startServer({ args: ['--tlscert', tlsCert, '--tlskey', tlsKey, '--tlscacert', tlsCa, ...args] });
};
const asWindowsSavesIt = (text: string) => `\uFEFF${text.trim().replaceAll('\n', '\r\n')}`;
const works = async (url, access) => (await dial(url, { access })).keyValue('b');

/** Even a daemon, which waits for a server that is merely absent, must give up. */
async function refusal(url, access) {
  const error = await dial(url, { access, waitForServer: true }).catch((error) => error);
  expect(error).toEqual(fault('refused'));
  expect(error.message).not.toMatch(/\n|hunter2|SU[A-Z2-7]{20}|eyJ|BEGIN/);
  return error.message;
}

test('a password and a token can be given apart from the URL, which comes first', async () => {
  const [byPassword, byToken] = await Promise.all([
    startServer({ args: ['--user', 'ann', '--pass', 'p@ss,1'] }),
    startServer({ args: ['--auth', 't0ken'] }),
  ]);
  await works(byPassword.url, { user: 'ann', password: 'p@ss,1' });
  await works(`t0ken@127.0.0.1:${byToken.port}`, { token: 'hunter2' });
  expect(await refusal(byPassword.url, { user: 'ann', password: 'hunter2' })).toContain('the credentials');
  expect(await refusal(byToken.url, { token: 'hunter2' })).toContain('the credentials');
});

test('an nkey is taken from a file however it was saved, and a wrong one is refused', async () => {
  const { publicKey, seed } = newUserKey();
  const { url } = await startServer({ config: `authorization { users [{ nkey: ${publicKey} }] }` });
  await works(url, { nkey: ours.write('right.nk', asWindowsSavesIt(`${seed}\n${publicKey}`)) });
  const holding = (text) => refusal(url, { nkey: ours.write('wrong.nk', text) });
  expect(await holding(newUserKey().seed)).toContain('refused the credentials');
  expect(await holding(publicKey)).toContain("holds no user's seed");
  expect(await holding(seed.slice(0, 9) + (seed[9] === 'A' ? 'B' : 'A') + seed.slice(10))).toContain(
    'damaged',
  );
  expect(await refusal(url, { nkey: ours.path('absent.nk') })).toContain('absent.nk cannot be read (ENOENT)');
});

test('a credentials file is taken however it was saved, and not once it has expired', async () => {
  const { config, newUser } = newOperator();
  const { url } = await startServer({ config });
  await works(url, { creds: ours.write('right.creds', asWindowsSavesIt(newUser().creds)) });
  const holding = (text) => refusal(url, { creds: ours.write('wrong.creds', text) });
  expect(await holding(newUser({ exp: 2 }).creds)).toContain('refused the credentials');
  expect(await holding(newOperator().newUser().creds)).toContain('refused the credentials');
  expect(await holding(newUser().seed)).toContain("holds no user's JWT");
});

test('a credentials file that is replaced, even by another user’s, serves from the next connection', async () => {
  const { config, newUser } = newOperator();
  const server = await startServer({ config });
  const transport = await dial(server.url, {
    access: { creds: ours.write('renewed.creds', newUser().creds) },
  });
  const bucket = await transport.keyValue('b');
  ours.write('renewed.creds', newUser().creds);
  await server.restart();
  await eventually(() => bucket.put('key', Buffer.from('value')));
});

test('a server is trusted only by the named authority, and under its own name', async () => {
  const [right, misnamed, plain] = await Promise.all([
    tlsServer('127.0.0.1'),
    tlsServer('client'),
    startServer(),
  ]);
  await works(right.url, { tlsCa: ours.write('ca.txt', asWindowsSavesIt(readFileSync(tlsCa, 'utf8'))) });
  expect(await refusal(right.url, {})).toContain('not trusted');
  expect(await refusal(right.url, { tlsCa: theirs.path('ca.pem') })).toContain('not trusted');
  expect(await refusal(misnamed.url, { tlsCa })).toContain('not trusted');
  expect(await refusal(plain.url, { tlsCa })).toContain('offers no TLS');
  expect(await refusal(right.url, { tlsCa: ours.path('ca.key') })).toContain('holds no PEM certificate');
});

test('a server that asks for a client certificate gets one, or says what is wrong', async () => {
  const { url } = await tlsServer('127.0.0.1', '--tlsverify');
  const [own, foreign] = [certificateOf(ours, 'client'), certificateOf(theirs, 'client')];
  await works(url, { tlsCa, ...own });
  expect(await refusal(url, { tlsCa })).toContain('asks for a client certificate');
  await expect(works(url, { tlsCa, ...foreign })).rejects.toThrow(
    /client certificate that it (trusts|does not trust)/,
  );
  expect(await refusal(url, { tlsCa, ...own, tlsKey: foreign.tlsKey })).toContain('does not open');
});

test('a user who may not use the default inbox is told so, and can name another', async () => {
  const { url } = await startServer({
    config: 'authorization { users [{ user: ann, password: p, permissions { subscribe: "_ann.>" } }] }',
  });
  const access = { user: 'ann', password: 'p' };
  await expect(works(url, access)).rejects.toThrow(/not allowed: .* under _INBOX.ann; .*--inbox-prefix/);
  await works(url, { ...access, inboxPrefix: '_ann' });
});

test.each([
  [
    { NATS_NKEY: newUserKey().seed },
    /^the nkey file \(--nkey, NATS_NKEY\) is given as text: give a file's path$/,
  ],
  [{ NATS_CREDS: 'a', NATS_NKEY: 'b' }, /give only one/],
  [{ NATS_CERT: 'a' }, /give both/],
  [{ NATS_PASSWORD: 'a' }, /set NATS_USER/],
])('mistaken settings are refused by name (%#)', (env, message) => {
  expect(() => accessOf({}, env)).toThrow(message);
});

test('what is given comes before the environment, and an empty variable is none', () => {
  const env = { NATS_CREDS: '/b', NATS_CA: 'ca.pem', NATS_NKEY: '' };
  expect(accessOf({ creds: '/a' }, env)).toEqual({ creds: '/a', tlsCa: `${process.cwd()}/ca.pem` });
});
