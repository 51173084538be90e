import type { Row } from '../row.js';
import { awaiting } from './awaiting.js';
import { checkpointed } from './checkpointed.js';
import { controlTraffic } from './control-traffic.js';
import { cpuBound } from './cpu-bound.js';
import { csvRows } from './csv-rows.js';
import { growthInput } from './growth-input.js';
import { growthTasks } from './growth-tasks.js';
import { idle } from './idle.js';
import { jetStream, jetStreamTasks } from './jetstream.js';
import { jsonOrders } from './json-orders.js';
import { kafkaRead, kafkaWindows } from './kafka.js';
import { largeState } from './large-state.js';
import { busyLatency, quietLatency } from './latency.js';
import { memory } from './memory.js';
import { metrics } from './metrics.js';
import { NEXMARK, nexmarkGenerator } from './nexmark.js';
import { nullBolt, nullBoltUnacked } from './null-bolt.js';
import { passThrough, passThroughNested } from './pass-through.js';
import { rebalance, update } from './pauses.js';
import { postgres } from './postgres.js';
import { recovery } from './recovery.js';
import { scheduling } from './scheduling.js';
import { slidingFlow, slidingWindows } from './sliding-windows.js';
import { lookups, smallChanges, spilledState, spilledStateFew } from './spilled-state.js';
import { stateTasks } from './state-tasks.js';
import { windowLatency } from './window-latency.js';
import { wordCount } from './word-count.js';
import { wordFlow } from './word-flow.js';

/** In the order in which they run and are shown. */
export const ROWS: readonly Row[] = [
  nexmarkGenerator,
  ...NEXMARK,
  jsonOrders,
  csvRows,
  wordFlow,
  slidingFlow,
  wordCount,
  passThrough,
  passThroughNested,
  nullBolt,
  nullBoltUnacked,
  quietLatency,
  busyLatency,
  memory,
  recovery,
  awaiting,
  cpuBound,
  idle,
  checkpointed,
  stateTasks,
  largeState,
  smallChanges,
  lookups,
  spilledStateFew,
  spilledState,
  windowLatency,
  slidingWindows,
  jetStream,
  jetStreamTasks,
  kafkaRead,
  kafkaWindows,
  postgres,
  rebalance,
  update,
  metrics,
  growthInput,
  growthTasks,
  scheduling,
  controlTraffic,
];
