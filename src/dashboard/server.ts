import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { Client } from '../client/index.js';
import { objectionTo, type Policy } from './guards.js';
import { isLoopback } from '../values/loopback.js';
import { HEALTH_PATH, healthOf, type HealthCheck } from './health.js';
import { listen, urlOf, type Place } from './listen.js';
import { MetricsRecorder } from './metrics-recorder.js';
import { restApi } from './rest-api.js';

/** The page is bundled by the build, so this is the same folder from src/ as from dist/. */
const PAGE = new URL('../../dist/dashboard/page/', import.meta.url);
const FILES = new Map([
  ['/', { file: 'index.html', type: 'text/html; charset=utf-8' }],
  ['/main.js', { file: 'main.js', type: 'text/javascript; charset=utf-8' }],
  ['/main.css', { file: 'main.css', type: 'text/css; charset=utf-8' }],
  ['/icon.svg', { file: 'icon.svg', type: 'image/svg+xml' }],
]);
const OWN = ["'self'"];
const NONE = ["'none'"];
const CONTENT_POLICY = {
  defaultSrc: NONE,
  scriptSrc: OWN,
  styleSrc: OWN,
  imgSrc: OWN,
  connectSrc: OWN,
  baseUri: NONE,
  formAction: NONE,
  frameAncestors: NONE,
  requireTrustedTypesFor: ["'script'"],
};
const STATUS_OF_ERROR = new Map<string, ContentfulStatusCode>([
  ['TopologyError', 400],
  ['NoSuchTopology', 404],
  ['Refusal', 409],
  ['CommandError', 409],
  ['TopologyFailure', 409],
  ['TransportError', 503],
]);

export interface DashboardOptions extends Place {
  readonly token: string;
  /** Host names that it is reached by, as through a proxy. */
  readonly names?: readonly string[] | undefined;
  readonly health: HealthCheck;
}

export interface Dashboard {
  readonly url: string;
  /** Requests under way have `graceMs` to be answered. */
  close(graceMs?: number): Promise<void>;
}

export async function serveDashboard(client: Client, options: DashboardOptions): Promise<Dashboard> {
  const { host = '127.0.0.1', token, names = [], health } = options;
  const own = isLoopback(host) ? [] : [host, hostname()];
  const recorder = new MetricsRecorder(client);
  const app = dashboardApp(client, { address: host, names: [...names, ...own], token }, health, recorder);
  // It replaces the global Request with its own, which the body limit needs for a body of no stated length.
  const answer = getRequestListener(app.fetch);
  const server = await listen((request, response) => void answer(request, response), options, '--ui-port');
  const closing = new AbortController();
  void recorder.recordUntil(closing.signal);
  return {
    url: urlOf(server, hostname()),
    close(graceMs) {
      closing.abort();
      return server.close(graceMs);
    },
  };
}

export function dashboardApp(
  client: Client,
  policy: Policy,
  health: HealthCheck,
  recorder = new MetricsRecorder(client),
): Hono {
  const app = new Hono();
  app.use(secureHeaders({ contentSecurityPolicy: CONTENT_POLICY, strictTransportSecurity: false }));
  app.use(async (c, next) => {
    const { method, path } = c.req;
    const { host, origin, authorization } = c.req.header();
    const open = FILES.has(path) || path === HEALTH_PATH;
    const objection = objectionTo({ method, open, host, origin, authorization }, policy);
    c.header('cache-control', 'no-store');
    // The page tells how old things are by this clock, since the browser's may be wrong.
    c.header('server-time', String(Date.now()));
    if (!objection) return next();
    if (objection.status === 401) c.header('www-authenticate', 'Bearer');
    return c.json({ error: objection.error }, objection.status);
  });

  for (const [path, { file, type }] of FILES)
    app.get(path, (c) => c.body(readFileSync(new URL(file, PAGE)), 200, { 'content-type': type }));
  app.get(HEALTH_PATH, async (c) => {
    const { status, body } = await healthOf(health);
    return c.json(body, status);
  });
  app.get('/metrics', async (c) => {
    const { PROMETHEUS_TYPE, prometheusText } = await import('./prometheus.js');
    return c.body(await prometheusText(client, recorder.advice), 200, { 'content-type': PROMETHEUS_TYPE });
  });
  app.route('/api/v1', restApi(client, recorder));

  app.notFound((c) => c.json({ error: `there is no ${c.req.method} ${c.req.path}` }, 404));
  app.onError((error, c) => {
    const status = error instanceof HTTPException ? error.status : (STATUS_OF_ERROR.get(error.name) ?? 500);
    return c.json({ error: error.message }, status);
  });
  return app;
}
