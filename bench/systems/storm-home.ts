// The folder that stands in for an unpacked Storm release.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const TARGET = fileURLToPath(new URL('../storm/target', import.meta.url));
export const TOPOLOGIES_JAR = join(TARGET, 'topologies.jar');
export const ZOOKEEPER_PORT = 2181;
export const NIMBUS_PORT = 6627;
/** The daemons are frozen while natstorm runs, and must not give each other up meanwhile. */
const FREEZE_SECONDS = 3600;

const LOG_SETUP = `<Configuration>
  <Appenders>
    <File name="file" fileName="\${sys:storm.log.dir}/\${sys:storm.id:-daemon}-\${sys:worker.port:-0}-\${sys:logfile.name}">
      <PatternLayout pattern="%d %c{1} [%p] %msg%n"/>
    </File>
  </Appenders>
  <Loggers><Root level="info"><AppenderRef ref="file"/></Root></Loggers>
</Configuration>
`;

export function writeStormHome(home: string): void {
  for (const folder of ['conf', 'log4j2', 'logs']) mkdirSync(join(home, folder), { recursive: true });
  for (const folder of ['lib', 'lib-worker']) symlinkSync(join(TARGET, 'lib'), join(home, folder));
  for (const file of ['cluster.xml', 'worker.xml']) writeFileSync(join(home, 'log4j2', file), LOG_SETUP);
  // JSON is YAML too.
  writeFileSync(join(home, 'conf', 'storm.yaml'), JSON.stringify(clusterSettings(home), null, 2));
  const zookeeper = {
    dataDir: join(home, 'zookeeper'),
    clientPortAddress: '127.0.0.1',
    clientPort: ZOOKEEPER_PORT,
    maxSessionTimeout: FREEZE_SECONDS * 1000,
    'admin.enableServer': false,
  };
  const lines = Object.entries(zookeeper).map(([key, value]) => `${key}=${value}\n`);
  writeFileSync(join(home, 'conf', 'zoo.cfg'), lines.join(''));
}

function clusterSettings(home: string): Record<string, unknown> {
  return {
    'storm.local.dir': join(home, 'local'),
    'storm.local.hostname': '127.0.0.1',
    'storm.zookeeper.servers': ['127.0.0.1'],
    'storm.zookeeper.port': ZOOKEEPER_PORT,
    'nimbus.seeds': ['127.0.0.1'],
    'nimbus.thrift.port': NIMBUS_PORT,
    'storm.zookeeper.session.timeout': FREEZE_SECONDS * 1000,
    'nimbus.supervisor.timeout.secs': FREEZE_SECONDS,
    // The shortest periods that it takes, in place of 3 to 10 s, so that it starts and recovers as fast as it can.
    'nimbus.monitor.freq.secs': 1,
    'supervisor.monitor.frequency.secs': 1,
    'supervisor.heartbeat.frequency.secs': 1,
    'supervisor.worker.shutdown.sleep.secs': 1,
    'task.refresh.poll.secs': 1,
    'storm.messaging.netty.min_wait_ms': 10,
    'storm.messaging.netty.max_wait_ms': 100,
    // The default also logs every collection.
    'worker.childopts': '-Xmx%HEAP-MEM%m',
  };
}
