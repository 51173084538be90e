// The dashboard's thread, with a connection of its own. It posts its URL once it is listening.
import { workerData } from 'node:worker_threads';
import { Client } from '../client/client.js';
import { openCluster } from '../cluster/cluster.js';
import { PortTaken } from '../dashboard/listen.js';
import { serveDashboard, type Dashboard } from '../dashboard/server.js';
import { silentLog } from '../platform/log.js';
import { systemPlatform } from '../platform/platform.js';
import { portToParent } from '../platform/threads.js';
import { connectNats } from '../transport/nats/connect.js';
import type { DashboardSetup } from './dashboard.js';
import { Health } from './health.js';

const USUAL_PORT = 8080;

const { target, cluster: name, token, uiPort, uiHost, uiName } = workerData as DashboardSetup;
// Nimbus logs any outage.
const platform = systemPlatform(silentLog);
const transport = await connectNats({ ...target, name: 'natstorm dashboard', waitForServer: true }, platform);
const cluster = await openCluster(transport, platform, { name });
const health = new Health();
health.ofNimbus(cluster);

const serveOn = (port: number): Promise<Dashboard> =>
  serveDashboard(new Client(cluster), { port, host: uiHost, names: uiName, token, health: health.check });
const { url } = await serveOn(uiPort ?? USUAL_PORT).catch((error: unknown) => {
  if (uiPort === undefined && error instanceof PortTaken) return serveOn(0);
  throw error;
});
portToParent().post(url);
