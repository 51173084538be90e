import { test } from 'vitest';
import { oneOfThreeFrozen, oneOfThreeKilled } from '../chaos/faults/one-of-three.js';
import { onOwnCluster, survive } from './fault-cases.js';

for (const fault of [oneOfThreeKilled, oneOfThreeFrozen]) {
  test.concurrent(fault.claim, { timeout: 180_000 }, () =>
    onOwnCluster({ clustered: true }, (cluster) => survive(fault, cluster)),
  );
}
