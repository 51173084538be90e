import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../src/platform/errors.js';
import { now } from './measure/protocol.js';
import { median } from './measure/statistics.js';
import type { Options } from './options.js';
import { digits } from './report/quantity.js';
import { SavedMap, valuesOf, type Result, type Results } from './report/results.js';
import { setupOf } from './report/setup.js';
import type { Figures, Row } from './row.js';
import { Natstorm } from './systems/natstorm.js';
import type { StormCluster } from './systems/storm-cluster.js';
import type { Settings, System, SystemName } from './systems/system.js';

const WINNERS = fileURLToPath(new URL('storm/best-settings.json', import.meta.url));

/** Runs rows, alternating the systems, and saves each result as it comes. */
export class Runner {
  private readonly winners = new SavedMap<Settings>(WINNERS);

  constructor(
    private readonly options: Options,
    private readonly results: Results,
    private readonly scratch: string,
    private readonly storm: StormCluster | undefined,
  ) {}

  /** Resolves to whether every run passed its checks. */
  async run(row: Row): Promise<boolean> {
    const { needs } = row;
    if (needs && !this.results.get(needs.row)?.[needs.system]?.runs.length) {
      console.error(`${row.name}: skipped, as it needs a result of ${needs.row} on ${needs.system}`);
      return true;
    }
    const { systems, runs, seconds } = this.options;
    const going = new Map<SystemName, Figures[]>(
      systems.filter((name) => name === 'natstorm' || row.storm).map((name) => [name, []]),
    );
    const wanted = going.size;
    let settings: Settings | undefined;
    for (let run = 1; run <= (row.deterministic ? 1 : runs); run++) {
      for (const [name, done] of going) {
        try {
          if (name === 'storm') settings ??= await this.settingsFor(row);
          const system = name === 'storm' ? this.storm!.with(settings!) : new Natstorm(this.scratch);
          done.push(await this.measure(row, system, seconds, `run ${run}`));
          this.save(row, name, { runs: done, settings: name === 'storm' ? settings : undefined });
        } catch (error) {
          console.error(`${row.name} on ${name} failed: ${messageOf(error)}`);
          this.save(row, name, { runs: [], error: messageOf(error) });
          going.delete(name);
        }
      }
    }
    return going.size === wanted;
  }

  private async settingsFor(row: Row): Promise<Settings> {
    const { sweep, bestOf, settings } = row.storm!;
    const swept = bestOf ?? (sweep && row);
    if (swept && (!this.winners.get(swept.name) || (this.options.sweep && swept === row)))
      await this.sweep(swept);
    return { ...(swept && this.winners.get(swept.name)), ...settings };
  }

  private async sweep(row: Row): Promise<void> {
    const { candidates, score } = row.storm!.sweep!;
    const scores: number[] = [];
    for (const [index, settings] of candidates.entries()) {
      const label = `candidate ${index + 1} of ${candidates.length}`;
      try {
        scores.push(
          score(await this.measure(row, this.storm!.with(settings), this.options.seconds / 2, label)),
        );
      } catch (error) {
        console.error(`${row.name} on storm, ${label}, is out: ${messageOf(error)}`);
        scores.push(-Infinity);
      }
    }
    const best = Math.max(...scores);
    if (best === -Infinity) throw new Error('no candidate of the sweep passed its checks');
    this.winners.set(row.name, candidates[scores.indexOf(best)]!);
  }

  private async measure(row: Row, system: System, seconds: number, label: string): Promise<Figures> {
    const { scratch, results } = this;
    const needed = (figure: string): number =>
      median(valuesOf(results.get(row.needs!.row)?.[row.needs!.system], figure));
    const start = now();
    const figures = await row.measure({ system, seconds, scratch, text: join(scratch, 'kjv.txt'), needed });
    const shown = Object.entries(figures).map(([name, value]) => `${name} ${digits(value)}`);
    const took = Math.round((now() - start) / 1000);
    console.error(`${row.name} on ${system.name}, ${label} (${took} s): ${shown.join(', ')}`);
    return figures;
  }

  private save({ name }: Row, system: SystemName, result: Omit<Result, 'seconds' | 'setup'>): void {
    const whole = { ...result, seconds: this.options.seconds, setup: setupOf(system) };
    this.results.set(name, { ...this.results.get(name), [system]: whole });
  }
}
