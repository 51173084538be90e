import type { Client } from '../client/client.js';
import type { Cluster } from '../cluster/cluster.js';
import type { HealthCheck } from '../dashboard/health.js';
import type { Dashboard } from '../dashboard/server.js';
import { finishesWithin } from '../platform/clock.js';
import { messageOf } from '../values/errors.js';
import { dashboardNotice, dashboardToken, type DashboardFlags } from './dashboard.js';
import { ANSWER_MS, type HealthFlags } from './health.js';
import { notify } from './terminal.js';

/** Serves the health check and the dashboard of `run`, if they are asked for. */
export async function openPorts(
  client: Client,
  cluster: Cluster,
  flags: DashboardFlags & HealthFlags,
): Promise<Dashboard | undefined> {
  const { healthPort, healthHost, uiPort, uiHost, uiName } = flags;
  const health = diskCheck(cluster);
  if (healthPort !== undefined) {
    const { serveHealth } = await import('../dashboard/health.js');
    await serveHealth(health, { port: healthPort, host: healthHost });
  }
  if (uiPort === undefined) return undefined;
  const { serveDashboard } = await import('../dashboard/server.js');
  const token = dashboardToken();
  const dashboard = await serveDashboard(client, {
    port: uiPort,
    host: uiHost,
    names: uiName,
    token,
    health,
  });
  notify(dashboardNotice(dashboard.url, token));
  return dashboard;
}

/** A job that waits out an outage is healthy, since a restart would not help it. */
function diskCheck({ clock, topologies }: Cluster): HealthCheck {
  return () =>
    finishesWithin(clock, ANSWER_MS, topologies.names()).then(
      (answers) => (answers ? undefined : 'its disk does not answer'),
      messageOf,
    );
}
