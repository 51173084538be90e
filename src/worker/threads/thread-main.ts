// A thread that runs one executor, with its own copy of the user's module and its own resources.
import { workerData } from 'node:worker_threads';
import { ActorSystem } from '../../actors/actor-system.js';
import { buildBlueprint } from '../../api/blueprint.js';
import { loadBundle } from '../../bundle/load.js';
import { Addresses } from '../../cluster/addresses.js';
import { every } from '../../platform/clock.js';
import { systemLog } from '../../platform/log.js';
import { systemPlatform } from '../../platform/platform.js';
import { portToParent } from '../../platform/threads.js';
import { decode, encode } from '../../transport/codec.js';
import { Activity } from '../activity.js';
import { LocalCrew } from '../crew/local-crew.js';
import { letterStamper } from '../executor/letter.js';
import { WorkerLog } from '../logs/worker-log.js';
import { onDeath } from '../process/death.js';
import { componentsOf } from '../tuples/component.js';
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
activity.authors = slotLog?.authors;
onDeath((report) => worker.tell('crash', report));

const blueprint = buildBlueprint(await loadBundle(setup.folders.code), setup.args, setup.graph);
const messaging = {
  bus,
  actors: new ActorSystem(bus, platform),
  addresses: new Addresses(setup.cluster),
  clock: platform.clock,
};
const crew = new LocalCrew(messaging, componentsOf(blueprint), setup.folders, {
  platform,
  activity,
  run: setup.run,
  blobs: {
    get: (key) => worker.ask('getBlob', key),
    put: (key, value) => worker.ask('putBlob', key, detached(value)),
  },
  rollBack: (mishap) => worker.tell('rollBack', mishap),
  stampLetter: letterStamper(platform),
  guarantee: blueprint.graph.guarantee,
  notesFolder: setup.notesFolder,
  patienceMs: setup.patienceMs,
  connected: () => bus.connected,
  report: (error) => worker.tell('report', error),
  fail: (error) => worker.tell('fail', error),
  bury: (letter) => worker.ask('bury', detached(encode(letter))),
  progressed: update,
});
let generation = -1;

function update(): void {
  activity.step();
  worker.tell('update', {
    generation,
    standing: crew.standing(),
    positions: crew.positions(),
    vitals: crew.vitals(),
  });
}

every(platform.clock, UPDATE_MS, update);
worker.serve({
  adopt(record, assigned) {
    generation = record.generation;
    crew.adopt(record, assigned);
  },
  follow: (order, staying) => crew.follow(order, staying),
  hearBarriers: (order) => crew.hearBarriers(order),
  readings: (after, limit) => crew.readings(after, limit),
  tap: async (request) => detached(encode(await crew.tap(request))),
  skip: (ids) => crew.skip(ids),
  replay: (task, input, tuple) => crew.replay(task, input, decode(Buffer.from(tuple))),
  halt: () => crew.halt(),
  async close() {
    const error = await crew.close();
    // A thread's console output goes through the main thread, and would be lost when this one is ended.
    await Promise.all(
      [process.stdout, process.stderr].map((output) => new Promise((done) => output.write('', done))),
    );
    return error;
  },
  deliver: (subject, data) => bus.deliver(subject, data),
  setConnected: (connected) => (bus.connected = connected),
} satisfies ThreadServices);
