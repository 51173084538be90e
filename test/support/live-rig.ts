import { setTimeout as pause } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { Client } from '../../src/client/client.js';
import { startLocalCluster } from '../../src/local/local-cluster.js';
import { systemClock } from '../../src/platform/clock.js';
import { silentLog } from '../../src/platform/log.js';
import { systemPlatform } from '../../src/platform/platform.js';
import { eventually } from './cli-process.js';
import { LocalRig } from './local-rig.js';

/** A local cluster in real time, for tasks that talk to real servers and processes. It ends with its test. */
export class LiveRig extends LocalRig {
  override readonly clock = {
    ...systemClock,
    advance: pause,
    runUntil: (condition) => eventually(`${condition}`, condition, 30_000),
  };

  override async submit(build, options?) {
    if (!this.client) {
      const local = await startLocalCluster(systemPlatform(silentLog), this.definitions, {});
      onTestFinished(() => local.stop());
      this.cluster = local.cluster;
      this.client = new Client(this.cluster);
    }
    return super.submit(build, options);
  }

  /** Resolves to the first error that matches. */
  error(pattern: RegExp) {
    return eventually(
      `an error like ${pattern}`,
      async () => (await this.errors()).find(({ message }) => pattern.test(message)),
      30_000,
    );
  }

  /** Resolves once there are that many. */
  letters(count: number) {
    return eventually(
      `${count} dead letters`,
      () => this.deadLetters().then((all) => all.length >= count && all),
      30_000,
    );
  }
}
