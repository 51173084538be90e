// The heartbeat thread. It has its own connection, and ends a worker that is stuck or too large.
import { parentPort, workerData } from 'node:worker_threads';
import { Routine } from '../../actors/routine.js';
import { openHeartbeats } from '../../cluster/cluster.js';
import { HEARTBEAT_MS, workerBeatSchema, type WorkerBeat } from '../../cluster/heartbeats.js';
import { overMemoryLimit } from '../../cluster/memory-limit.js';
import { Records } from '../../cluster/records.js';
import { slotName } from '../../cluster/topology-record.js';
import { every } from '../../platform/clock.js';
import { silentLog } from '../../platform/log.js';
import { systemPlatform } from '../../platform/platform.js';
import { connectNats } from '../../transport/nats/connect.js';
import { Activity } from '../activity.js';
import type { Vitals } from '../crew/crew.js';
import { LastWords } from './last-words.js';
import { beatOf, type PulseNews, type PulseSetup } from './pulse.js';
import { Watchdog } from './watchdog.js';

const MEMORY_CHECK_MS = 100;

const setup = workerData as PulseSetup;
const { launch, target } = setup;
// The main thread logs any outage.
const platform = systemPlatform(silentLog);
const activity = new Activity(setup.activity);
const lastWords = new LastWords(launch.lastWordsFile, activity);
const watchdog = new Watchdog();
let vitals: Vitals = { counts: [], stuck: [] };

parentPort!.on('message', (news: PulseNews) => {
  if ('vitals' in news) vitals = news.vitals;
  else lastWords.suspects = news.suspects;
});

function endWorker(message: string): void {
  lastWords.write({ message });
  process.kill(process.pid, 'SIGKILL');
}

every(platform.clock, HEARTBEAT_MS, () => {
  const complaint = watchdog.check(activity.steps, HEARTBEAT_MS, lastWords.atWork);
  if (complaint) endWorker(complaint);
});

every(platform.clock, MEMORY_CHECK_MS, () => {
  const { memoryLimitBytes: limit = Infinity } = launch;
  if (process.memoryUsage.rss() > limit) endWorker(overMemoryLimit(limit, 'its process grew too large'));
});

const transport = await connectNats(
  { ...target, name: `natstorm pulse ${slotName(launch)}`, waitForServer: true },
  platform,
);
let beats: Records<WorkerBeat> | undefined;
let announced = false;
const beating = new Routine(platform, 'send a heartbeat', HEARTBEAT_MS, async () => {
  beats ??= new Records(
    await openHeartbeats(transport, { name: launch.cluster }),
    'worker',
    workerBeatSchema,
  );
  await beats.put(launch.token, beatOf(vitals));
  if (!announced) parentPort!.postMessage('beating');
  announced = true;
});
transport.bus.onReconnect(() => beating.nudge());
beating.nudge();
