import { setTimeout as pause } from 'node:timers/promises';
import type { TestNatsServer } from '../../support/nats-server.js';
import { AuditedStream } from '../audited-stream.js';
import { PAUSE, type Fault } from '../fault.js';
import { keyServer, replicated } from '../three-servers.js';

type Step = (server: TestNatsServer) => unknown;

function oneOfThree(how: string, hurt: Step, heal: Step): Fault {
  return {
    name: `one-of-three-${how}`,
    claim: `one of three servers ${how} loses nothing, repeats nothing and restarts no worker`,
    needs: 'three servers',
    waits: true,
    async run({ cluster, full, pick }) {
      const stream = await AuditedStream.start(cluster);
      const { supervisor, slot } = pick((await stream.settled()).workers);
      const server = await keyServer(cluster, `${supervisor}:${slot}`, pick(['heartbeats', 'state']));
      const at = Date.now();
      await hurt(server);
      // Either is longer than the silence after which Nimbus gives a worker up.
      await pause(full ? 30_000 : 23_000);
      await stream.flows();
      await heal(server);
      await replicated(cluster);
      await stream.audit({ once: true, sameWorkers: true });
      return [{ what: PAUSE, ms: stream.longestPauseMs(at) }];
    },
  };
}

export const oneOfThreeKilled = oneOfThree(
  'killed',
  (server) => server.kill(),
  (server) => server.restart(),
);
export const oneOfThreeFrozen = oneOfThree(
  'frozen',
  (server) => server.freeze(),
  (server) => server.thaw(),
);
