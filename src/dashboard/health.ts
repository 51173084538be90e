import { listen, type Listening, type Place } from './listen.js';

export const HEALTH_PATH = '/healthz';

/** Resolves to what is wrong with a daemon, if anything is. It never rejects. */
export type HealthCheck = () => Promise<string | undefined>;

export async function healthOf(check: HealthCheck): Promise<{ status: 200 | 503; body: object }> {
  const problem = await check();
  return problem
    ? { status: 503, body: { healthy: false, problem } }
    : { status: 200, body: { healthy: true } };
}

/** A port that serves nothing else, so that it can be open to a load balancer or an orchestrator. */
export function serveHealth(check: HealthCheck, place: Place): Promise<Listening> {
  return listen(
    ({ method, url = '' }, response) => {
      const found = url.split('?')[0] === HEALTH_PATH && (method === 'GET' || method === 'HEAD');
      const missing = { status: 404, body: { error: `there is only GET ${HEALTH_PATH} here` } };
      void (found ? healthOf(check) : Promise.resolve(missing)).then(({ status, body }) => {
        response.writeHead(status, { 'content-type': 'application/json', 'cache-control': 'no-store' });
        response.end(JSON.stringify(body));
      });
    },
    place,
    '--health-port',
  );
}
