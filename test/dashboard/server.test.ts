import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { CommandError } from '../../src/client/index.js';
import { dashboardApp, serveDashboard } from '../../src/dashboard/server.js';
import { eventually } from '../support/cli-process.js';
import { MARKUP, startDashboardRig, TOKEN } from '../support/dashboard-rig.js';

const BEARER = { authorization: `Bearer ${TOKEN}` };
const SHOP = '/api/v1/topologies/shop';
const healthy = async () => undefined;
let rig;

beforeAll(async () => {
  rig = await startDashboardRig();
  await rig.submitShop('shop');
  await eventually('an error, a dead letter and a shipped order', async () => {
    const [{ deadLetters, components }, errors] = [
      await rig.client.status('shop'),
      await rig.client.errors('shop'),
    ];
    return errors.length > 0 && deadLetters > 0 && components[2].executed > 0;
  });
});
afterAll(() => rig.stop());

/** With no socket, so that any address can be tried. */
function ask(path: string, { address = '127.0.0.1', method = 'GET', body = undefined, ...headers } = {}) {
  const app = dashboardApp(rig.client, { address, names: ['Storm.example.com'], token: TOKEN }, healthy);
  return app.request(path, { method, body, headers: { host: 'localhost:8080', ...headers } });
}

async function json(path: string, options?) {
  const response = await ask(path, options);
  return [response.status, await response.json()];
}

const post = (path: string, body?) =>
  json(path, { method: 'POST', body: body && JSON.stringify(body), ...BEARER });

describe('guards', () => {
  const change = { method: 'POST' };
  const outside = { address: '0.0.0.0', host: '192.0.2.7:8080' };

  test.each([
    ['a read on loopback', SHOP, {}, 200],
    ['a read by address', SHOP, { host: '[::1]:9000', address: '::1' }, 200],
    ['a name that only resolves here', SHOP, { host: 'rebound.example:8080' }, 403],
    ['a name that starts like loopback', SHOP, { host: '127.0.0.1.rebound.example' }, 403],
    ['such a name, even with the token', SHOP, { host: 'rebound.example', ...BEARER }, 403],
    ['such a name, for the page', '/', { host: 'rebound.example' }, 403],
    ['no name', SHOP, { host: '' }, 403],
    ['its own origin', SHOP, { origin: 'http://localhost:8080' }, 200],
    ['another origin', SHOP, { origin: 'https://other.example' }, 403],
    ['another port of this host', SHOP, { origin: 'http://localhost:3000' }, 403],
    ['an opaque origin', SHOP, { origin: 'null' }, 403],
    ['a change with no token', `${SHOP}/kill`, change, 401],
    ['a change with a wrong token', `${SHOP}/kill`, { ...change, authorization: `Bearer ${TOKEN}x` }, 401],
    ['a change with the token in the query', `${SHOP}/kill?token=${TOKEN}`, change, 401],
    [
      'a change from another origin',
      `${SHOP}/kill`,
      { ...change, ...BEARER, origin: 'https://other.example' },
      403,
    ],
    ['a change by GET', `${SHOP}/kill`, BEARER, 404],
    ['a change with the token', `${SHOP}/activate`, { ...change, ...BEARER }, 200],
    ['a read off loopback', SHOP, outside, 401],
    ['a read off loopback that claims to be local', SHOP, { ...outside, host: 'localhost' }, 401],
    ['a scrape off loopback', '/metrics', outside, 401],
    ['a read off loopback with the token', SHOP, { ...outside, ...BEARER }, 200],
    ['the page off loopback, which holds no data', '/', outside, 200],
    ['health off loopback', '/healthz', outside, 200],
    ['a read through a proxy', SHOP, { host: 'storm.example.com' }, 401],
    [
      'the same with the token',
      SHOP,
      { host: 'storm.example.com', origin: 'https://storm.example.com', ...BEARER },
      200,
    ],
    ["a path out of the page's folder", '/..%2fserver.js', {}, 404],
  ])('%s', async (_, path, options, status) => {
    expect((await ask(path, options)).status).toBe(status);
    expect((await rig.client.status('shop')).status).toBe('active');
  });

  test('it listens on loopback unless told otherwise, and says when its port is taken', async () => {
    const options = { port: 0, token: TOKEN, health: healthy };
    const dashboard = await serveDashboard(rig.client, options);
    const { hostname, port } = new URL(dashboard.url);
    expect(hostname).toBe('127.0.0.1');
    await expect(serveDashboard(rig.client, { ...options, port: Number(port) })).rejects.toThrow('is taken');
    await dashboard.close();
  });

  test('every answer forbids outside assets, inline script, framing and sniffing', async () => {
    for (const path of ['/', SHOP, '/missing', `${SHOP}x`]) {
      const { headers } = await ask(path);
      expect(headers.get('content-security-policy')).toMatch(
        /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
      );
      expect(headers.get('content-security-policy')).not.toMatch(/unsafe|https?:|\*/);
      expect(headers.get('x-content-type-options')).toBe('nosniff');
      expect(headers.get('access-control-allow-origin')).toBeNull();
    }
  });
});

describe('the REST API', () => {
  test('it reads, with secrets masked', async () => {
    const [, status] = await json(SHOP);
    expect(status.args).toEqual({ db: 'postgres://app:***@db/shop', apiKey: '***', note: MARKUP });
    const [, [error]] = await json(`${SHOP}/errors`);
    expect(error.stack).toContain('postgres://app:***@db/shop');
    expect(JSON.stringify(error)).not.toContain('hunter2');
    expect(await json('/api/v1/topologies')).toMatchObject([200, [{ name: 'shop', status: 'active' }]]);
    expect(await json('/api/v1/cluster')).toMatchObject([200, { supervisors: [{ id: 'local' }] }]);
    expect(await json(`${SHOP}/dead-letters?limit=1`)).toMatchObject([
      200,
      [{ component: 'check', tuple: { n: 0 } }],
    ]);
    expect(await json(`${SHOP}/metrics?tasks=check`)).toMatchObject([200, { tasks: [{ id: 2 }, { id: 3 }] }]);
  });

  test.each([
    ['GET', '/api/v1/topologies/nothing', undefined, 404, 'there is no topology "nothing"'],
    ['GET', '/api/v1/topologies/a.%3E', undefined, 400, 'is not a legal topology name'],
    ['GET', `${SHOP}/dead-letters?limit=0`, undefined, 400, 'limit: '],
    ['GET', `${SHOP}/tap?component=x`, undefined, 409, 'has no component "x"'],
    ['GET', `${SHOP}/tap?where=n`, undefined, 400, 'write it as FIELD=VALUE'],
    ['POST', '/api/v1/topologies/nothing/activate', '', 404, 'there is no topology "nothing"'],
    ['POST', `${SHOP}/kill`, '{"purge":', 400, 'the body is not JSON'],
    ['POST', `${SHOP}/kill`, '{"pruge":true}', 400, 'pruge'],
    ['POST', `${SHOP}/kill`, '{"drainLimit":"soon"}', 400, 'the drain limit'],
    ['POST', `${SHOP}/kill`, ' '.repeat(300_000), 413, 'over 256 KiB'],
    ['POST', `${SHOP}/rebalance`, '{"parallelism":{"check":3}}', 409, 'check'],
    ['POST', `${SHOP}/rebalance`, '{"autoscale":"1..2"}', 400, 'autoscale: give { min, max'],
    ['POST', `${SHOP}/rebalance`, '{"autoscale":{"min":2,"max":1}}', 409, 'the wrong way round'],
  ])('%s %s is refused with a reason (%#)', async (method, path, body, status, error) => {
    expect(await json(path, { method, body, ...BEARER })).toEqual([
      status,
      { error: expect.stringContaining(error) },
    ]);
  });

  test.each([
    ['no body, as from curl -X POST', undefined, 200, '"status":"active"'],
    ['a body in chunks', '{}', 200, '"status":"active"'],
    ['too long a body in chunks', ' '.repeat(300_000), 413, 'over 256 KiB'],
  ])('a POST that states no length is answered: %s', async (_, body, status, answer) => {
    const dashboard = await serveDashboard(rig.client, { port: 0, token: TOKEN, health: healthy });
    onTestFinished(() => dashboard.close());
    const sent = request(`${dashboard.url}${SHOP}/activate`, { method: 'POST', headers: BEARER });
    sent.removeHeader('content-length');
    if (body === undefined) sent.removeHeader('transfer-encoding');
    const [response] = await once(sent.end(body), 'response');
    expect([response.statusCode, await text(response)]).toEqual([status, expect.stringContaining(answer)]);
  });

  test('a tap with no component looks in all, for the tuples that meet its condition', async () => {
    const tap = async (text) => (await json(`${SHOP}/tap?where=text=${encodeURIComponent(text)}`))[1];
    const [none, found] = await Promise.all([tap('none'), tap(MARKUP)]);
    expect(none).toEqual([]);
    expect(found.map(({ component }) => component)).toContain('ship');
  });

  test('a command answers once its effect holds', async () => {
    await rig.submitShop('other');
    const other = '/api/v1/topologies/other';
    expect(await post(`${other}/deactivate`)).toMatchObject([200, { status: 'inactive' }]);
    expect(await post(`${other}/rebalance`, { workers: 2 })).toMatchObject([200, { workers: [{}, {}] }]);
    const autoscale = { min: 1, max: 3, downAfter: '1m' };
    expect(await post(`${other}/rebalance`, { autoscale })).toMatchObject([
      200,
      { workers: [{}, {}], autoscale: { min: 1, max: 3, downAfterMs: 60_000 } },
    ]);
    expect(await post(`${other}/log-level`, { level: 'debug' })).toMatchObject([200, { logLevel: 'debug' }]);
    expect(await post(`${other}/skip`, { component: 'ship' })).toEqual([200, { skipped: 0 }]);
    expect(await post(`${other}/kill`, { drainLimit: '5s' })).toEqual([200, { name: 'other' }]);
    expect((await ask(other)).status).toBe(404);
  });
});

test('a topology whose code is missing from the store does not fail the scrape', async () => {
  const totals = vi.spyOn(rig.client, 'totals').mockRejectedValue(new CommandError('its code is not stored'));
  onTestFinished(() => totals.mockRestore());
  expect(await (await ask('/metrics')).text()).toContain(
    'natstorm_topology_status{topology="shop",status="active"} 1',
  );
});

test("/metrics is in Prometheus's format, labelled by topology and component", async () => {
  const response = await ask('/metrics');
  expect(response.headers.get('content-type')).toContain('text/plain; version=0.0.4');
  const lines = (await response.text()).split('\n').filter(Boolean);
  const samples = lines.filter((line) => !line.startsWith('# '));
  expect(samples.filter((line) => !/^natstorm_\w+(\{(\w+="[^"]*",?)+\})? [\d.e+-]+$/.test(line))).toEqual([]);
  const series = new Map(
    samples.map((line) => line.split(' ')).map(([name, value]) => [name, Number(value)]),
  );
  expect(series.size).toBe(samples.length);

  const of = (name: string, component: string, task: number, more = '') =>
    series.get(`natstorm_${name}{topology="shop",component="${component}",task="${task}"${more}}`);
  const shipped = of('tuples_executed_total', 'ship', 4);
  expect(shipped).toBeGreaterThan(0);
  expect(of('execute_latency_seconds_bucket', 'ship', 4, ',le="0.016"')).toBe(0);
  expect(of('execute_latency_seconds_bucket', 'ship', 4, ',le="+Inf"')).toBe(shipped);
  expect(of('failures_total', 'check', 2, ',cause="rejected"')).toBe(1);
  expect(of('user_amount_observed_sum', 'check', 2)).toBe(3 * of('user_checked_total', 'check', 2));
  expect(series.get('natstorm_dead_letters{topology="shop"}')).toBe(1);
  expect(series.get('natstorm_workers_advised{topology="shop"}')).toBe(1);
  expect(lines).toContain('# TYPE natstorm_execute_latency_seconds histogram');
});
