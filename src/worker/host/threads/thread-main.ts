// A thread that runs one executor, with its own copy of the user's module and its own resources.
import { workerData } from 'node:worker_threads';
import { ActorSystem } from '../../../actors/actor-system.js';
import { buildBlueprint } from '../../../graph/blueprint.js';
import { loadBundle } from '../../../bundle/load.js';
import { Addresses } from '../../../cluster/messages/addresses.js';
import { every } from '../../../platform/clock.js';
import { systemLog } from '../../../platform/log.js';
import { systemPlatform } from '../../../platform/platform.js';
import { portToParent } from '../../../platform/threads.js';
import { decode, encode } from '../../../transport/codec.js';
import { WorkerLog } from '../../logs/worker-log.js';
import { Activity } from '../../model/activity.js';
import { componentsOf } from '../../model/component.js';
import { onDeath } from '../../process/death.js';
import type { HostQuery } from '../executor-host.js';
import { LocalExecutorHost } from '../local-host.js';
import { BridgedBus } from './bridged-bus.js';
import { Channel, detached } from './channel.js';
import type { ThreadServices, ThreadSetup, WorkerServices } from './thread-messages.js';

const UPDATE_MS = 500;

const setup = workerData as ThreadSetup;
const slotLog = WorkerLog.ofThread();
const platform = systemPlatform(slotLog?.log ?? systemLog().child(setup.logBindings));
const worker = new Channel<WorkerServices>(portToParent());
const bus = new BridgedBus(worker);
const activity = new Activity(setup.activity);
activity.logContext = slotLog?.logContext;
onDeath((report) => worker.tell('crash', report));

const blueprint = buildBlueprint(await loadBundle(setup.settings.folders.code), setup.args, setup.graph);
const messaging = {
  bus,
  actors: new ActorSystem(bus, platform),
  addresses: new Addresses(setup.cluster),
  clock: platform.clock,
};
const host = new LocalExecutorHost(messaging, componentsOf(blueprint), blueprint.graph.guarantee, {
  ...setup.settings,
  platform,
  activity,
  blobs: {
    get: (key) => worker.ask('getBlob', key),
    put: (key, value) => worker.ask('putBlob', key, detached(value)),
  },
  connected: () => bus.connected,
  report: (error) => worker.tell('report', error),
  fail: (error) => worker.tell('fail', error),
  rollBack: (cause) => worker.tell('rollBack', cause),
  writeDeadLetter: (letter) => worker.ask('writeDeadLetter', detached(encode(letter))),
  progressed: update,
});
let generation = -1;

function update(): void {
  activity.step();
  worker.tell('update', {
    generation,
    progress: host.progress(),
    positions: host.positions(),
    stats: host.stats(),
  });
}

every(platform.clock, UPDATE_MS, update);
worker.serve({
  handle(command) {
    if (command.type === 'adopt') generation = command.record.generation;
    host.handle(command);
  },
  ask: async (query) => detached(encode(await host.ask(decode(Buffer.from(query)) as HostQuery))),
  async close() {
    const error = await host.close();
    // A thread's console output goes through the main thread, and would be lost when this one is ended.
    await Promise.all(
      [process.stdout, process.stderr].map((output) => new Promise((done) => output.write('', done))),
    );
    return error;
  },
  deliver: (subject, data) => bus.deliver(subject, data),
  setConnected: (connected) => (bus.connected = connected),
} satisfies ThreadServices);
