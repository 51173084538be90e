import { openCluster, type Cluster } from '../../../src/cluster/cluster.js';
import type { DeadLetter } from '../../../src/cluster/stores/dead-letters.js';
import type { TopologyRecord } from '../../../src/cluster/stores/topology-record.js';
import { Nimbus } from '../../../src/nimbus/nimbus.js';
import { sleep } from '../../../src/platform/clock.js';
import { SimulatedClock } from '../../../src/platform/simulated-clock.js';
import type { WorkerSpec } from '../../../src/supervisor/host.js';
import { MemoryServer } from '../../../src/transport/memory/server.js';
import { hasFault, type Transport } from '../../../src/transport/transport.js';
import type { Phase } from '../ambush.js';
import type { Dice } from '../dice.js';
import type { Scenario } from '../scenario.js';
import { Trace } from '../trace.js';
import { Machine } from './machine.js';
import { Network } from './network.js';
import { Process, type Role } from './process.js';
import { Store } from './store.js';

/** What an invariant can watch. */
export interface Observer {
  logged?(process: Process, level: string, message: string): void;
  /** A message as it enters a wire. */
  published?(process: Process, subject: string, data: Uint8Array): void;
  /** A message to an actor, which may be in the same process. */
  told?(process: Process, subject: string, message: unknown): void;
  recordWritten?(writer: Process, before: TopologyRecord | undefined, after: TopologyRecord): void;
  leaseWritten?(writer: Process, revision: number): void;
  letterStored?(letter: DeadLetter): void;
  /** A write to the store, as it enters a wire. */
  writeSent?(writer: Process, key: string): void;
  /** With no bytes, it was erased. */
  blobChanged?(writer: Process, key: string, bytes: Uint8Array | undefined): void;
  phaseReached?(phase: Phase, process: Process): void;
  workerEnded?(process: Process, spec: WorkerSpec): void;
}

/** A whole cluster on one simulated clock. */
export class World {
  readonly clock = new SimulatedClock();
  readonly network = new Network(this);
  readonly store = new Store(this);
  readonly processes: Process[] = [];
  readonly observers: Observer[] = [];
  readonly trace: Trace;
  readonly machines: Machine[];
  /** By the process it runs in. */
  readonly nimbuses = new Map<Process, Nimbus>();
  /** What each bundle exports, when a worker loads it. A bundle is just its key here. */
  readonly modules = new Map<string, (process: Process) => unknown>();
  private readonly server: MemoryServer;

  constructor(
    readonly scenario: Scenario,
    readonly dice: Dice,
    print?: (line: string) => void,
  ) {
    this.trace = new Trace(this.clock, print);
    this.server = new MemoryServer({ clock: this.clock, clustered: scenario.clustered });
    this.machines = scenario.hosts.map((plan, index) => new Machine(this, 'ABCD'[index], plan));
  }

  tell<Event extends keyof Observer>(event: Event, ...details: Parameters<Observer[Event]>): void {
    for (const observer of this.observers) observer[event]?.(...details);
  }

  living(...roles: Role[]): Process[] {
    return this.processes.filter(({ alive, role }) => alive && roles.includes(role));
  }

  /** Starts whichever of the two Nimbuses is not running. */
  bootNimbuses(): void {
    for (const host of ['N1', 'N2']) {
      if (this.living('nimbus').some((process) => process.host === host)) continue;
      const process = new Process(this, 'nimbus', host);
      void this.join(process).then((cluster) => {
        const nimbus = new Nimbus(cluster, { host, pid: process.pid });
        this.nimbuses.set(process, nimbus);
        return nimbus.start();
      });
    }
  }

  connect(process: Process): Transport {
    return this.server.connect(process, this.network.wireFor(process));
  }

  /** Waits for the server, however long it is out of reach. */
  async join(process: Process): Promise<Cluster> {
    const transport = this.connect(process);
    for (;;) {
      try {
        return this.overheard(await openCluster(transport, process), process);
      } catch (error) {
        if (!hasFault(error, 'unavailable')) throw error;
        await sleep(process, 250);
      }
    }
  }

  load(bundle: Uint8Array, process: Process): unknown {
    return this.modules.get(Buffer.from(bundle).toString())(process);
  }

  private overheard(cluster: Cluster, process: Process): Cluster {
    const tell = cluster.actors.tell.bind(cluster.actors);
    cluster.actors.tell = (address, message) => {
      this.tell('told', process, address.subject, message);
      tell(address, message);
    };
    return cluster;
  }
}
