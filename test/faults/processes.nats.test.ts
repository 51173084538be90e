import { describe, test } from 'vitest';
import { everythingKilled } from '../chaos/faults/everything-killed.js';
import { hostKilled } from '../chaos/faults/host-killed.js';
import { nimbusKilled } from '../chaos/faults/nimbus-killed.js';
import { serverRestarted } from '../chaos/faults/server-restarted.js';
import { supervisorKilled } from '../chaos/faults/supervisor-killed.js';
import { workerFrozen, workerWoken } from '../chaos/faults/worker-frozen.js';
import { spoutKilled, workerKilled } from '../chaos/faults/worker-killed.js';
import { sharedCluster, survive } from './fault-cases.js';

const clusters = [
  { of: 'workers', faults: [workerKilled, spoutKilled, workerFrozen, workerWoken] },
  { of: 'supervisors', faults: [hostKilled, supervisorKilled] },
  { of: 'Nimbus and NATS', nimbuses: 2, faults: [nimbusKilled, serverRestarted, everythingKilled] },
];

describe.concurrent.each(clusters)('faults of $of', ({ nimbuses, faults }) => {
  const shared = sharedCluster({ nimbuses });
  for (const fault of faults) test(fault.claim, { concurrent: false }, () => survive(fault, shared.cluster));
});
