import type { Answer } from '../../actors/actor-system.js';
import type { ErrorReport } from '../../cluster/error-report.js';
import type { ExecutorAssignment, TopologyRecord } from '../../cluster/topology-record.js';
import type { TappedTuple, TapRequest, TaskReading } from '../../cluster/watch-messages.js';
import { mergeSaved, type BarrierOrder } from '../checkpoints/messages.js';
import type { Order, Progress } from '../coordination/messages.js';
import type { Crew, Standing, Vitals } from './crew.js';

/** The crew on the main thread. Any other is known by its executor's id. */
const MAIN = 0;

/** A worker's crews, acting as one: one on the main thread, and one for each executor that has its own. */
export class Crews implements Crew {
  private readonly crews = new Map<number, Crew>();
  private working: Crew[] = [];

  constructor(
    main: Crew,
    private readonly hasThread: (component: string) => boolean,
    private readonly startThread: (component: string) => Crew,
  ) {
    this.crews.set(MAIN, main);
  }

  adopt(record: TopologyRecord, assigned: readonly ExecutorAssignment[]): void {
    const shares = this.share(assigned);
    for (const [key, crew] of this.crews) {
      if (shares.has(key)) continue;
      if (key === MAIN) crew.adopt(record, []);
      else {
        this.crews.delete(key);
        void crew.close();
      }
    }
    this.working = [...shares].map(([key, executors]) => {
      const crew = this.crews.get(key) ?? this.startThread(executors[0]!.component);
      this.crews.set(key, crew);
      crew.adopt(record, executors);
      return crew;
    });
  }

  follow(order: Order, staying: readonly ExecutorAssignment[]): void {
    const shares = this.share(staying);
    for (const [key, crew] of this.crews) crew.follow(order, shares.get(key) ?? []);
  }

  hearBarriers(order: BarrierOrder): void {
    for (const crew of this.working) crew.hearBarriers(order);
  }

  standing(): Standing {
    const all = this.working.map((crew) => crew.standing());
    const least = (pick: (standing: Standing) => number | undefined): number | undefined => {
      const values = all.flatMap((standing) => pick(standing) ?? []);
      return values.length > 0 && values.length === all.length ? Math.min(...values) : undefined;
    };
    const checkpoint = least(({ saved }) => saved?.checkpoint);
    const parts = all.flatMap(({ saved }) => (saved && saved.checkpoint === checkpoint ? saved : []));
    return {
      ready: all.length > 0 && all.every(({ ready }) => ready),
      done: least(({ done }) => done) ?? 0,
      barriers: least(({ barriers }) => barriers),
      written: least(({ written }) => written),
      saved:
        checkpoint !== undefined && parts.length === all.length ? mergeSaved(checkpoint, parts) : undefined,
      clean: all.every(({ clean }) => clean),
      ended: all.every(({ ended }) => ended),
    };
  }

  positions(): Progress['positions'] {
    return this.working.flatMap((crew) => crew.positions());
  }

  vitals(): Vitals {
    const all = this.working.map((crew) => crew.vitals());
    return { counts: all.flatMap(({ counts }) => counts), stuck: all.flatMap(({ stuck }) => stuck) };
  }

  async readings(after: number, limit: number): Promise<TaskReading[]> {
    return (await Promise.all(this.working.map((crew) => crew.readings(after, limit)))).flat();
  }

  async tap(request: TapRequest): Promise<TappedTuple[]> {
    return (await Promise.all(this.working.map((crew) => crew.tap(request)))).flat();
  }

  async skip(ids: readonly string[]): Promise<string[]> {
    return (await Promise.all(this.working.map((crew) => crew.skip(ids)))).flat();
  }

  replay(task: number, input: number, tuple: unknown): Promise<Answer> | undefined {
    return this.working.map((crew) => crew.replay(task, input, tuple)).find((answer) => answer !== undefined);
  }

  halt(): void {
    for (const crew of this.crews.values()) crew.halt();
  }

  async close(): Promise<ErrorReport | undefined> {
    const errors = await Promise.all([...this.crews.values()].map((crew) => crew.close()));
    return errors.find((error) => error !== undefined);
  }

  abort(): void {
    for (const crew of this.crews.values()) crew.abort();
  }

  private share(executors: readonly ExecutorAssignment[]): Map<number, ExecutorAssignment[]> {
    const shares = new Map<number, ExecutorAssignment[]>();
    for (const executor of executors) {
      const key = this.hasThread(executor.component) ? executor.tasks[0]! : MAIN;
      if (shares.has(key)) shares.get(key)!.push(executor);
      else shares.set(key, [executor]);
    }
    return shares;
  }
}
