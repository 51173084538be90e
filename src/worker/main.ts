// A worker's process. Its supervisor starts it, and passes all it needs in the environment.
import { loadBundle } from '../bundle/load.js';
import { openCluster } from '../cluster/cluster.js';
import type { ErrorReport } from '../cluster/error-report.js';
import { describeReport } from '../values/report-line.js';
import { LAUNCH_VARIABLE, launchSchema } from '../cluster/messages/launch.js';
import { slotName } from '../cluster/stores/topology-record.js';
import { SystemDisk } from '../platform/disk.js';
import { systemPlatform } from '../platform/platform.js';
import { startThread } from '../platform/threads.js';
import { inheritedTarget } from '../transport/nats/access.js';
import { connectNats } from '../transport/nats/connect.js';
import { Activity } from './model/activity.js';
import { WorkerLog } from './logs/worker-log.js';
import { processUsage } from './metrics/process-usage.js';
import { onDeath } from './process/death.js';
import { CrashReport } from './process/crash-report.js';
import { Heartbeat } from './process/heartbeat.js';
import { MemoryNote } from './process/memory-note.js';
import { suspectOf } from './process/watchdog.js';
import { Worker } from './worker.js';

// Only a replica gives its worker a channel. The worker leads a process group, with all that it has started.
const dieWithReplica = (): boolean => process.kill(-process.pid, 'SIGKILL');
if (process.connected === false) dieWithReplica();
process.on('disconnect', dieWithReplica);

const launch = launchSchema.parse(JSON.parse(process.env[LAUNCH_VARIABLE]!));
const target = inheritedTarget();
const slotLog = WorkerLog.ofProcess(launch.logFile!, { topology: launch.topology, worker: slotName(launch) });
const platform = systemPlatform(slotLog.log);
platform.log.info({ run: launch.run }, `a worker has started, with pid ${process.pid}`);
const activity = new Activity();
activity.logContext = slotLog.logContext;
const crashReport = new CrashReport(launch.crashReportFile, activity);
const memoryNote = new MemoryNote(launch.memoryNoteFile);
const exit = onDeath(die);

function die(report: ErrorReport): void {
  platform.log.error({ stack: report.stack }, describeReport(report));
  crashReport.write(report);
}

const transport = await connectNats(
  { ...target, name: `natstorm worker ${slotName(launch)}`, waitForServer: true },
  platform,
);
const cluster = await openCluster(transport, platform, { name: launch.cluster });
const heartbeat = new Heartbeat(cluster, launch, target, activity);
const worker = new Worker(cluster, {
  launch,
  pid: process.pid,
  disk: new SystemDisk(),
  activity,
  onMemory: (memory) => memoryNote.update(memory),
  loadTopology: () => loadBundle(launch.codeFolder),
  heartbeat(stats) {
    heartbeat.beat(stats);
    // Output that does not come through the log fills the file too.
    slotLog.file.rotateIfFull();
  },
  setLogLevel: (level) => slotLog.setLevel(level),
  usage: processUsage,
  startThread,
  crash(report) {
    die(report);
    exit(1);
  },
  onBuilt(components) {
    crashReport.suspects = components.map(suspectOf);
    heartbeat.tell({ suspects: crashReport.suspects });
  },
});
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => worker.stop());

await worker.exited;
// Users' code may have left timers or sockets open.
exit(0);
