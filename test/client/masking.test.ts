import { expect, test } from 'vitest';
import { maskText } from '../../src/values/masking.js';
import { maskArgs, maskValues } from '../../src/client/masking.js';

test.each([
  ['postgres://app:hunter2@db:5432/x', 'postgres://app:***@db:5432/x'],
  ['redis://:hunter2@cache', 'redis://:***@cache'],
  ['no luck with amqp://app:p@ss/w#rd@mq today', 'no luck with amqp://app:***@mq today'],
  ['postgres://me@corp:hunter2@db', 'postgres://me@corp:***@db'],
  ['nats://s3cret@host:4222', 'nats://***@host:4222'],
  ['https://host/x?page=2&access_token=abc&n=1', 'https://host/x?page=2&access_token=***&n=1'],
  ['host=db password=hunter2 user=app', 'host=db password=*** user=app'],
  ["host=db password='hunter 2' user=app", "host=db password='***' user=app"],
  ['password="hunter\\"2" user=app', 'password="***" user=app'],
  ['get url=https://host/x?token=abc failed', 'get url=https://host/x?token=*** failed'],
  ['user=app,password=hunter2', 'user=app,password=***'],
  ['{"user":"app","password":"hunter2"}', '{"user":"app","password":"***"}'],
  ["{ user: 'app', apiKey: 'abc' }", "{ user: 'app', apiKey: '***' }"],
  ['cut short: {"secret": "hunt', 'cut short: {"secret": "***"'],
  ['sent Authorization: Bearer eyJhbGciOi.e30.abc', 'sent Authorization: Bearer ***'],
])('%s is shown as %s', (text, shown) => {
  expect(maskText(text)).toBe(shown);
});

test.each([
  'http://host:8080/@scope/name',
  'file:///tmp/a@b.txt',
  'mail me@example.com at 10:30',
  'password authentication failed for user "app"',
  "{ key: 'home' }",
  'Unexpected token: }',
])('%s is left alone', (text) => {
  expect(maskText(text)).toBe(text);
});

test('args are masked by name only where the name looks secret', () => {
  const secret = ['password', 'DB_PASS', 'apiKey', 'aws-secret', 'authToken', 'private_key'];
  const plain = ['input', 'author', 'keyField', 'keyword', 'passenger'];
  const masked = maskArgs(Object.fromEntries([...secret, ...plain].map((name) => [name, 'value'])));
  expect(Object.keys(masked).filter((name) => masked[name] === '***')).toEqual(secret);
});

test('all that is logged under a secret name is masked, but for counts', () => {
  const logged = { secrets: { db: 'hunter2' }, 'set-cookie': ['id=abc'], tokens: 5, user: 'app' };
  expect(maskValues(logged)).toEqual({ secrets: '***', 'set-cookie': '***', tokens: 5, user: 'app' });
});
