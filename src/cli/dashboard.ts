import { randomBytes } from 'node:crypto';
import { Client } from '../client/client.js';
import type { Cluster } from '../cluster/cluster.js';
import { PortTaken } from '../dashboard/listen.js';
import { serveDashboard } from '../dashboard/server.js';
import type { Health } from './health.js';

const TOKEN = /^[!-~]{16,}$/;

export interface DashboardFlags {
  readonly uiPort?: number | undefined;
  readonly uiHost?: string | undefined;
  readonly uiName?: readonly string[] | undefined;
}

/** Resolves to the line that says where it is. Without `uiPort` it takes the usual port, or else any. */
export async function startDashboard(
  cluster: Cluster,
  flags: DashboardFlags,
  health: Health,
): Promise<string> {
  const given = process.env.NATSTORM_UI_TOKEN;
  if (given && !TOKEN.test(given))
    throw new Error('NATSTORM_UI_TOKEN is too easy to guess, or has spaces: use 16 or more ASCII characters');
  const token = given || randomBytes(18).toString('base64url');
  const options = { host: flags.uiHost, names: flags.uiName, token, health: health.check };
  const serveOn = (port: number): ReturnType<typeof serveDashboard> =>
    serveDashboard(new Client(cluster), { ...options, port });
  const { url } = await serveOn(flags.uiPort ?? 8080).catch((error: unknown) => {
    if (flags.uiPort === undefined && error instanceof PortTaken) return serveOn(0);
    throw error;
  });
  // A token that the operator chose stays out of the daemon's output.
  return `the dashboard is at ${url}/${given ? '' : `#token=${token}`}`;
}
