// `npm run leaks`: 100 submits and kills on real processes, after which all must be as it was.
import { join } from 'node:path';
import { usageOf } from '../../src/platform/folders.js';
import { LeakRig } from './leak-rig.js';

const CYCLES = 100;
/** Daemons compile and cache as they first meet each path. That is no leak, so it comes before the count. */
const WARM_UP = 10;
/** JetStream frees its files a block at a time. */
const SLACK = { data: 256 * 1024, store: 16 * 1024 * 1024 };

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));
const rig = await LeakRig.start();
const { cluster } = rig;

async function measure() {
  const { files, diskBytes, stored } = await rig.untilSwept();
  const [nimbus, supervisor] = [
    await rig.weigh(cluster.nimbuses[0]),
    await rig.weigh(cluster.supervisors.get('s1')),
  ];
  return {
    'supervisor: files': { value: files, slack: 0 },
    'supervisor: bytes on disk': { value: diskBytes, slack: 0 },
    'JetStream: messages': { value: Object.values(stored).reduce((sum, count) => sum + count), slack: 0 },
    'JetStream: bytes on disk': {
      value: (await usageOf(join(cluster.servers[0].folder, 'jetstream'))).bytes,
      slack: SLACK.store,
    },
    ...Object.fromEntries(
      Object.entries({ Nimbus: nimbus, supervisor }).flatMap(([name, { data, code, handles }]) => [
        [`${name}: bytes of live data`, { value: data, slack: SLACK.data }],
        [`${name}: timers and sockets`, { value: handles, slack: 10 }],
        [`${name}: bytes of compiled code`, { value: code, slack: Infinity }],
      ]),
    ),
  };
}

try {
  for (let n = 0; n < WARM_UP; n++) await rig.cycle(n);
  const before = await measure();
  for (let n = WARM_UP; n < WARM_UP + CYCLES; n++) await rig.cycle(n);
  console.log('Waiting up to three minutes for the tombstones to be swept.');
  await rig.untilTombstonesSwept();
  const after = await measure();
  const rows = Object.entries(before).map(([what, { value, slack }]) => {
    const verdict = slack === Infinity ? 'not judged' : after[what].value > value + slack ? 'LEAK' : 'ok';
    return [what, { before: value, after: after[what].value, verdict }];
  });
  console.table(Object.fromEntries(rows));
  process.exitCode = rows.some(([, { verdict }]) => verdict === 'LEAK') ? 1 : 0;
} finally {
  await cluster.stop();
}
